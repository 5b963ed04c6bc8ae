{#- The first thing that would notice if rows did not come in through the table, in words. NULL if nothing would. -#}
SELECT coalesce(
    (SELECT CASE WHEN k.contype = 'f' THEN format('the table is part of the foreign key %I', k.conname)
                 ELSE format('the table has the trigger %I', t.tgname) END
     FROM pg_catalog.pg_trigger t LEFT JOIN pg_catalog.pg_constraint k ON k.oid = t.tgconstraint
     WHERE t.tgrelid = ANY (family) ORDER BY t.oid LIMIT 1),
    (SELECT CASE WHEN relrowsecurity THEN 'the table has row security' ELSE 'the table has rules' END
     FROM pg_catalog.pg_class WHERE oid = ANY (family) AND (relrowsecurity OR relhasrules) LIMIT 1),
    {#- Such a CHECK may read the table, and would not see the rows that come with its own. #}
    (SELECT format('the constraint %I may depend on more than its row', k.conname) FROM pg_catalog.pg_constraint k
     WHERE k.conrelid = ANY (family) AND k.contype = 'c' AND k.coninhcount = 0 AND (0 > ANY (k.conkey) OR EXISTS (
         SELECT FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc p ON p.oid = d.refobjid
         WHERE (d.classid, d.objid, d.refclassid) = ('pg_catalog.pg_constraint'::regclass, k.oid, 'pg_catalog.pg_proc'::regclass)
           AND p.provolatile <> 'i'))
     ORDER BY k.oid LIMIT 1),
    {#- Postgres 15 allows that. #}
    (SELECT format('only a partition generates the column %I', a.attname)
     FROM pg_catalog.pg_attribute own JOIN pg_catalog.pg_attribute a USING (attname)
     WHERE current_setting('server_version_num')::int4 < 160000
       AND own.attrelid = family[1] AND own.attgenerated = '' AND a.attrelid = ANY (family) AND a.attgenerated <> '' LIMIT 1),
    (SELECT format('the table is in the publication %I', pubname) FROM pg_catalog.pg_publication
     WHERE puballtables
        OR oid IN (SELECT prpubid FROM pg_catalog.pg_publication_rel WHERE prrelid = ANY (family))
        OR oid IN (SELECT pnpubid FROM pg_catalog.pg_publication_namespace
                   JOIN pg_catalog.pg_namespace n ON n.oid = pnnspid
                   WHERE nspname = {{ schema }} OR n.oid IN (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = ANY (family)))
     ORDER BY pubname LIMIT 1),
    (SELECT 'a subscription writes to the table' FROM pg_catalog.pg_subscription_rel WHERE srrelid = ANY (family) LIMIT 1),
    (SELECT format('the database has the logical replication slot %I', slot_name) FROM pg_catalog.pg_replication_slots
     WHERE database = current_database() ORDER BY slot_name LIMIT 1),
    (SELECT CASE WHEN NOT pg_has_role(relowner, 'USAGE') THEN 'the role does not own the table'
                 WHEN NOT has_schema_privilege(relnamespace, 'CREATE') THEN 'the role lacks CREATE on the table''s schema'
                 WHEN NOT has_table_privilege(oid, 'INSERT') THEN 'the role lacks INSERT on the table' END
     FROM pg_catalog.pg_class WHERE oid = family[1]))
FROM CAST('{{ "{" }}{{ family|join(",") }}}' AS oid[]) AS family
