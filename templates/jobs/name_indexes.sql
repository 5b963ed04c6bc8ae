{#- Gives each index the name that ATTACH would have: the partition's, its columns' and its kind, cut to fit. -#}
DECLARE index regclass; schema regnamespace; head text; middle text; kind text; name text; clashes int; BEGIN
    FOR index, schema, middle, kind IN
        SELECT i.indexrelid, x.relnamespace,
            (SELECT string_agg(attname, '_' ORDER BY attnum) FROM pg_catalog.pg_attribute WHERE attrelid = x.oid AND NOT i.indisprimary),
            CASE k.contype WHEN 'p' THEN 'pkey' WHEN 'u' THEN 'key' WHEN 'x' THEN 'excl' ELSE 'idx' END
        FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid
        LEFT JOIN pg_catalog.pg_constraint k ON (k.conindid, k.conrelid) = (x.oid, i.indrelid)
        WHERE i.indrelid = {{ load_table }}::regclass ORDER BY x.oid
    LOOP
        head := {{ partition }};
        clashes := 0;
        LOOP
            name := concat_ws('_', head, middle, concat(kind, nullif(clashes, 0)));
            IF octet_length(name) > 63 AND octet_length(head) > coalesce(octet_length(middle), 0) THEN head := left(head, -1);
            ELSIF octet_length(name) > 63 THEN middle := left(middle, -1);
            ELSIF EXISTS (SELECT FROM pg_catalog.pg_class WHERE (relname, relnamespace) = (name::pg_catalog.name, schema)) THEN clashes := clashes + 1;
            ELSE EXIT;
            END IF;
        END LOOP;
        EXECUTE format('ALTER INDEX %s RENAME TO %I', index, name);
    END LOOP;
END
