SELECT (SELECT relname::text FROM pg_catalog.pg_class WHERE oid = pg_partition_root(to_regclass({{ index }})))
