-- Removes subscriber $1's events for table $2 and partition $3, $4. Whatever runs after this sees all their writes.
-- Only the first test can use an index, so stale statistics cannot choose another.
DELETE FROM pgwright.events
WHERE hashtextextended(subscriber || ' ' || table_name || ' ' || partition_values || partition_ends, 0)
      = hashtextextended($1 || ' ' || $2 || ' ' || $3 || $4, 0)
  AND ((subscriber, table_name, partition_values, partition_ends) = ($1, $2, $3, $4)) IS TRUE
RETURNING id, subscriber, table_name, partition_values, partition_ends, created_at, attempts, last_error
