-- The events of subscriber $1, or of all.
SELECT id, subscriber, table_name, partition_values, partition_ends, created_at, attempts, last_error
FROM pgwright.events WHERE $1 IS NULL OR subscriber = $1 ORDER BY id
