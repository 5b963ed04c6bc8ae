-- Claims the partition of subscriber $1's first event after id $2 that no other watcher is at. $3 ignores backoff,
-- and $4 are events to pass over. The claim is an advisory lock, since ids commit out of order and a row lock would
-- let two watchers work on one partition. OFFSET keeps it from being tried on more rows than it takes.
SELECT id, table_name, partition_values, partition_ends FROM (
    SELECT * FROM pgwright.events
    WHERE subscriber = $1 AND id > $2 AND ($3 OR (not_before > now()) IS NOT TRUE) AND id <> ALL ($4)
    ORDER BY id OFFSET 0
) AS waiting
WHERE pg_try_advisory_xact_lock(hashtextextended(subscriber || ' ' || table_name || ' ' || partition_values || partition_ends, 0))
LIMIT 1
