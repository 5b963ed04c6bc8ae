-- Notes error $3 on subscriber $1's events $2, and holds them back for 1, 2, 4... seconds, up to about 17 minutes.
UPDATE pgwright.events
SET attempts = attempts + 1, last_error = $3, not_before = now() + interval '1 second' * 2 ^ least(attempts, 10)
WHERE subscriber = $1 AND id IN (SELECT id FROM pgwright.events WHERE subscriber = $1 AND id = ANY ($2) FOR UPDATE SKIP LOCKED)
