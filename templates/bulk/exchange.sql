DECLARE old regclass := {{ leaf }}; new regclass := {{ load_table }}; statement text; BEGIN
    {#- Default privileges may have given the new table grants that the old one lacks. #}
    FOR statement IN
        SELECT CASE c.oid WHEN new THEN format('REVOKE ALL ON %s FROM %s', new, who)
            ELSE format('GRANT %s ON %s TO %s%s', privilege_type, new, who, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) END
        FROM pg_catalog.pg_class c, aclexplode(coalesce(relacl, acldefault('r', relowner))),
        LATERAL (SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS words (who)
        WHERE c.oid IN (old, new) AND EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid IN (old, new) AND relacl IS NOT NULL)
        ORDER BY c.oid = old
    LOOP EXECUTE statement; END LOOP;
    FOREACH statement IN ARRAY (
        SELECT ARRAY[format('DROP TABLE %s', old), format('ALTER TABLE %s RENAME TO %I', new, c.relname)]
            || ARRAY(SELECT format('ALTER INDEX %s.pgwright_index_%s_%s RENAME TO %I', x.relnamespace::regnamespace, new::oid, x.oid, x.relname)
                     FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid WHERE i.indrelid = old)
            || ARRAY[format('ALTER TABLE %s ATTACH PARTITION %s %s', inhparent::regclass, old, pg_get_expr(c.relpartbound, old)),
                     format('ALTER TABLE %s DROP CONSTRAINT pgwright_bound', old)]
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_inherits ON inhrelid = c.oid WHERE c.oid = old)
    LOOP EXECUTE statement; END LOOP;
END
