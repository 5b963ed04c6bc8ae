SELECT leaf, 'the predicate covers only part of the partition'
FROM unnest('{{ "{" }}{{ leaves|join(",") }}}'::oid[]) AS leaf
WHERE leaf NOT IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation')
