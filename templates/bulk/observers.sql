{#- What could tell how rows come into the table: for each kind of thing, the first of them in words. -#}
SELECT DISTINCT ON (kind) kind, words
FROM CAST('{{ "{" }}{{ family|join(",") }}}' AS oid[]) AS family, LATERAL (
    {#- The bits of tgtype are 1 for each row, 2 for BEFORE, 4 for INSERT, 8 for DELETE and 16 for UPDATE. #}
    SELECT CASE WHEN tgtype & 7 = 7 THEN 'before_insert_trigger'
                WHEN tgtype & 5 = 5 THEN 'after_insert_trigger'
                WHEN tgtype & 5 = 4 THEN 'insert_statement_trigger'
                WHEN tgtype & 17 = 16 THEN 'update_statement_trigger'
                WHEN tgtype & 2 = 0 AND tgtype & 24 <> 0 THEN 'after_change_trigger'
                ELSE 'other_trigger' END,
           format('the table has the trigger %I', tgname)
    FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (family) AND NOT tgisinternal
    UNION ALL
    SELECT CASE WHEN conrelid = ANY (family) AND confrelid = ANY (family) THEN 'self_reference'
                WHEN conrelid = ANY (family) AND NOT convalidated THEN 'unvalidated_foreign_key'
                ELSE 'foreign_key' END,
           format('the table is part of the foreign key %I', conname)
    FROM pg_catalog.pg_constraint
    WHERE contype = 'f' AND oid IN (SELECT tgconstraint FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (family))
      AND (conparentid = 0 OR NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgconstraint = conparentid AND tgrelid = ANY (family)))
    UNION ALL
    SELECT CASE WHEN condeferrable THEN 'deferrable_constraint'
                {#- Such a CHECK may read the table, and would not see the rows that come with its own. #}
                WHEN 0 > ANY (conkey) OR EXISTS (
                    SELECT FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_proc p ON p.oid = d.refobjid
                    WHERE (d.classid, d.objid, d.refclassid) = ('pg_catalog.pg_constraint'::regclass, k.oid, 'pg_catalog.pg_proc'::regclass)
                      AND p.provolatile <> 'i') THEN 'unstable_check'
                WHEN NOT convalidated OR 0 = ANY (conkey) OR EXISTS (
                    SELECT FROM pg_catalog.pg_attribute
                    WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attname = ANY (ARRAY[{{ absent|join(", ") }}]::name[]))
                    THEN 'check_beyond_match' END,
           format('the constraint %I %s', conname, CASE WHEN condeferrable THEN 'is deferrable' ELSE 'may depend on more than its row' END)
    FROM pg_catalog.pg_constraint k
    WHERE conrelid = ANY (family) AND (contype = 'c' AND (coninhcount = 0 OR conrelid = family[1]) OR contype IN ('p', 'u', 'x') AND condeferrable)
    UNION ALL
    SELECT CASE WHEN row_security_active(family[1]) THEN 'active_row_security' ELSE 'row_security' END, 'the table has row security'
    FROM pg_catalog.pg_class WHERE oid = ANY (family) AND relrowsecurity
    UNION ALL
    SELECT 'rule', 'the table has rules' FROM pg_catalog.pg_class WHERE oid = ANY (family) AND relhasrules
    UNION ALL
    {#- Postgres 15 allows that. #}
    SELECT 'generating_partition', format('only a partition generates the column %I', a.attname)
    FROM pg_catalog.pg_attribute own JOIN pg_catalog.pg_attribute a USING (attname)
    WHERE current_setting('server_version_num')::int4 < 160000
      AND own.attrelid = family[1] AND own.attgenerated = '' AND a.attrelid = ANY (family) AND a.attgenerated <> ''
    UNION ALL
    SELECT 'publication', format('the table is in the publication %I', pubname) FROM pg_catalog.pg_publication
    WHERE puballtables
       OR oid IN (SELECT prpubid FROM pg_catalog.pg_publication_rel WHERE prrelid = ANY (family))
       OR oid IN (SELECT pnpubid FROM pg_catalog.pg_publication_namespace
                  JOIN pg_catalog.pg_namespace n ON n.oid = pnnspid
                  WHERE nspname = {{ schema }} OR n.oid IN (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = ANY (family)))
    UNION ALL
    SELECT 'subscription', 'a subscription writes to the table' FROM pg_catalog.pg_subscription_rel WHERE srrelid = ANY (family)
    UNION ALL
    {#- A pgoutput slot sees only what is published. #}
    SELECT 'decoding_slot', format('the database has the logical replication slot %I', slot_name)
    FROM pg_catalog.pg_replication_slots WHERE database = current_database() AND plugin <> 'pgoutput'
    UNION ALL
    SELECT 'missing_privilege',
           CASE WHEN NOT pg_has_role(relowner, 'USAGE') THEN 'the role does not own the table'
                WHEN NOT has_schema_privilege(relnamespace, 'CREATE') THEN 'the role lacks CREATE on the table''s schema'
                WHEN NOT has_table_privilege(oid, 'INSERT') THEN 'the role lacks INSERT on the table' END
    FROM pg_catalog.pg_class WHERE oid = family[1]
) AS found (kind, words)
WHERE kind IS NOT NULL AND words IS NOT NULL
ORDER BY kind, words
