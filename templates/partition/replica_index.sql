DECLARE statement text; BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', i.indrelid::regclass, c.relname)
        FROM pg_catalog.pg_index i
        JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
        JOIN pg_catalog.pg_index root ON root.indexrelid = pg_partition_root(i.indexrelid) AND root.indisreplident
        WHERE i.indrelid = ANY (ARRAY[{{ tables|join(", ") }}]::regclass[])
    LOOP EXECUTE statement; END LOOP;
END
