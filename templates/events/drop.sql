-- Removes the event with the id $1.
DELETE FROM pgwright.events WHERE id = $1
