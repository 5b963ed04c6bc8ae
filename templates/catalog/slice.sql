{#- The members of a table's tree that this transaction has a lock on, which are those that its predicate has not pruned,
    and whether the role may lock them by name. The table comes first. -#}
SELECT n.nspname::text, c.relname::text,
       has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(n.oid, 'USAGE')
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid())
  AND c.relkind IN ('r', 'p') AND {{ table }}::regclass IN (SELECT pg_partition_ancestors(c.oid))
ORDER BY c.oid <> {{ table }}::regclass, c.oid
