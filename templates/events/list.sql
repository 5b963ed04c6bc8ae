-- The events of subscriber $1, or of all: the first $3 after the id $2. The only index on the id
-- starts with the subscriber, so this steps through the subscribers and merges their events.
WITH RECURSIVE subscribers (name) AS (
    SELECT coalesce($1, (SELECT min(subscriber) FROM pgwright.events))
    UNION ALL
    SELECT (SELECT min(subscriber) FROM pgwright.events WHERE subscriber > name)
    FROM subscribers WHERE $1 IS NULL AND name IS NOT NULL
)
SELECT id, subscriber, table_name, partition_values, partition_ends, created_at, attempts, last_error
FROM subscribers,
    LATERAL (SELECT * FROM pgwright.events WHERE subscriber = name AND id > $2 ORDER BY id LIMIT $3) AS waiting
ORDER BY id LIMIT $3
