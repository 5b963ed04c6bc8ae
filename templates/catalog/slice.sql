{#- The members of a table's tree, and whether the role may lock them by name. The table comes first.
    After pruning, those that are left are the ones that this transaction has a lock on. -#}
SELECT n.nspname::text, c.relname::text,
       has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(n.oid, 'USAGE')
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p')
{%- if is_pruned %}
  AND c.oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid())
  AND {{ table }}::regclass IN (SELECT pg_partition_ancestors(c.oid))
{%- else %}
  AND c.oid IN (SELECT relid FROM pg_partition_tree({{ table }}::regclass))
{%- endif %}
ORDER BY c.oid <> {{ table }}::regclass, c.oid
