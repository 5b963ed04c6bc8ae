DECLARE old regclass := {{ leaf }}; new regclass := {{ load_table }}; statement text; BEGIN
    FOREACH statement IN ARRAY (
        SELECT ARRAY[format('DROP TABLE %s', old), format('ALTER TABLE %s RENAME TO %I', new, c.relname)]
            || ARRAY(SELECT format('ALTER INDEX %s.pgwright_index_%s RENAME TO %I', x.relnamespace::regnamespace, x.oid, x.relname)
                     FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid WHERE i.indrelid = old)
            || ARRAY[format('ALTER TABLE %s ATTACH PARTITION %s %s', inhparent::regclass, old, pg_get_expr(c.relpartbound, old)),
                     format('ALTER TABLE %s DROP CONSTRAINT pgwright_bound', old)]
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_inherits ON inhrelid = c.oid WHERE c.oid = old)
    LOOP EXECUTE statement; END LOOP;
END
