{#- What would notice that rows did not come in through the table, if anything. -#}
SELECT CASE
    WHEN EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (family)) THEN 'it has triggers or foreign keys'
    WHEN EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = ANY (family) AND (relrowsecurity OR relhasrules)) THEN 'it has row security or rules'
    WHEN EXISTS (SELECT FROM pg_catalog.pg_publication WHERE puballtables)
      OR EXISTS (SELECT FROM pg_catalog.pg_publication_rel WHERE prrelid = ANY (family))
      OR EXISTS (SELECT FROM pg_catalog.pg_publication_namespace JOIN pg_catalog.pg_class c ON relnamespace = pnnspid WHERE c.oid = ANY (family))
      OR EXISTS (SELECT FROM pg_catalog.pg_subscription_rel WHERE srrelid = ANY (family))
      OR EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE database = current_database()) THEN 'it is replicated logically'
    WHEN NOT (SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE')
              FROM pg_catalog.pg_class WHERE oid = family[1]) THEN 'the role does not own it'
END
FROM CAST('{{ "{" }}{{ family|join(",") }}}' AS oid[]) AS family
