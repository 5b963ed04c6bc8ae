SELECT pg_table_size(leaf) FROM unnest('{{ "{" }}{{ leaves|join(",") }}}'::oid[]) WITH ORDINALITY AS leaves (leaf, position) ORDER BY position
