DECLARE old regclass := {{ model }}; new regclass := {{ load_table }}; statement text; tablespace text;
    usual_tablespace text := current_setting('default_tablespace');
BEGIN
    {#- ATTACH pairs indexes that are alike in the order of their age. #}
    FOR statement, tablespace IN
        SELECT CASE WHEN k.oid IS NULL THEN
                format('CREATE %sINDEX pgwright_index_%s_%s ON %s %s', kind, new::oid, x.oid, new, substr(pg_get_indexdef(x.oid),
                    1 + length(format('CREATE %sINDEX %I ON %s%I.%I ', kind, x.relname, CASE c.relkind WHEN 'p' THEN 'ONLY ' END, n.nspname, c.relname))))
            ELSE format('ALTER TABLE %s ADD CONSTRAINT pgwright_index_%s_%s %s', new, new::oid, x.oid, pg_get_constraintdef(k.oid)) END,
            coalesce((SELECT spcname FROM pg_catalog.pg_tablespace WHERE oid = x.reltablespace), '')
        FROM pg_catalog.pg_index i
        JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid
        JOIN pg_catalog.pg_class c ON c.oid = i.indrelid
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN pg_catalog.pg_constraint k ON k.conindid = x.oid AND k.conrelid = old AND k.contype IN ('p', 'u', 'x'),
        LATERAL (SELECT CASE WHEN i.indisunique THEN 'UNIQUE ' ELSE '' END) AS words (kind)
        {#- A constraint's definition lacks its index's options. ATTACH builds such a one. #}
        WHERE i.indrelid = old AND (k.oid IS NULL OR x.reloptions IS NULL)
        ORDER BY (SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = x.oid), x.oid
    LOOP
        PERFORM set_config('default_tablespace', tablespace, true);
        EXECUTE statement;
    END LOOP;
    PERFORM set_config('default_tablespace', usual_tablespace, true);
{%- if replaces_model %}
    FOR statement IN
        {#- With its bound as a constraint, ATTACH need not read it while readers wait. #}
        SELECT format('ALTER TABLE %s ADD CONSTRAINT pgwright_bound CHECK (%s)', new, coalesce(pg_get_partition_constraintdef(old), 'true'))
        UNION ALL
        SELECT unnest(ARRAY[format('ALTER TABLE %s OWNER TO %s', new, relowner::regrole),
            format('COMMENT ON TABLE %s IS %L', new, obj_description(old, 'pg_class'))])
        FROM pg_catalog.pg_class WHERE oid = old
        UNION ALL
        SELECT format('ALTER TABLE %s SET (%I = %L)', new, option_name, option_value)
        FROM pg_catalog.pg_class, pg_options_to_table(reloptions) WHERE oid = old
    LOOP EXECUTE statement; END LOOP;
{%- endif %}
END
