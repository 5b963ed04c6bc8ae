-- The sessions most likely to have held the lock that we gave up on: those with one of our advisory
-- keys $1, or a lock on one of the relations $2, or of those named $5.
-- $3 says that even a reader was in the way.
-- $4 is the error's context, which after a wait for a row quotes the name of the row's table.
WITH holders AS (
    SELECT pid, min(CASE
        WHEN mode IN ('RowShareLock', 'RowExclusiveLock') AND relation IN (
            SELECT oid FROM pg_catalog.pg_class WHERE $4 <> '' AND strpos($4, '"' || relname || '"') > 0
        ) THEN 0
        WHEN mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
             AND locktype = 'relation' THEN CASE WHEN ours THEN 1 ELSE 3 END
        WHEN NOT ours THEN NULL
        WHEN $3 OR mode = 'ExclusiveLock' THEN 1
        WHEN mode <> 'AccessShareLock' THEN 2
        ELSE 4 END) AS rank
    FROM pg_catalog.pg_locks,
         LATERAL (SELECT coalesce(relation = ANY ($2 || ARRAY(SELECT to_regclass(unnest($5))::oid)),
                                  objsubid = 1 AND (classid::int8 << 32 | objid::int8) = ANY ($1))) AS mine (ours)
    WHERE granted AND pid <> pg_backend_pid() AND locktype IN ('relation', 'advisory')
      AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
    GROUP BY pid
)
SELECT pid, concat_ws(', ', 'user ' || usename, nullif(application_name, ''), state,
                      'transaction open for ' || date_trunc('second', clock_timestamp() - xact_start))
FROM holders
LEFT JOIN pg_catalog.pg_stat_activity USING (pid)
WHERE rank = (SELECT min(rank) FROM holders)
ORDER BY xact_start, pid
LIMIT 8
