-- Those of the tables $1 that this transaction has read, itself or in a partition.
SELECT name FROM unnest($1) AS name
WHERE EXISTS (
    SELECT FROM pg_catalog.pg_locks
    WHERE pid = pg_backend_pid() AND mode = 'AccessShareLock' AND locktype = 'relation'
      AND to_regclass(name) IN (relation, pg_partition_root(relation)))
