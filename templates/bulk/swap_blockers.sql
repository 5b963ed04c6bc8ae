{#- For each of these partitions, what a rebuilt one would lose or could not be given, if anything.
    A user's column options are n_distinct and n_distinct_inherited. Postgres 15.20 gives every column one of its own. -#}
SELECT c.oid, CASE
    WHEN NOT (pg_has_role(c.relowner, 'USAGE') AND has_schema_privilege(c.relnamespace, 'CREATE')) THEN 'the role does not own the partition'
    WHEN (c.relkind, c.relpersistence, c.relreplident, c.reltablespace, c.relam, c.relforcerowsecurity) <> ('r', 'p', 'd', 0, 2, false)
      OR EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = c.reltoastrelid AND reloptions IS NOT NULL)
      OR EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                 AND (attacl IS NOT NULL OR attoptions::text ~ 'n_distinct' OR attstattarget >= 0))
      OR EXISTS (SELECT FROM pg_catalog.aclexplode(c.relacl) WHERE grantor <> c.relowner)
      OR EXISTS (SELECT FROM pg_catalog.pg_seclabel WHERE objoid = c.oid)
        THEN 'the partition has storage settings, column settings or grants that a copy would lack'
    WHEN EXISTS (SELECT FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid
                 LEFT JOIN pg_catalog.pg_constraint k ON k.conindid = x.oid AND k.conrelid = c.oid
                 WHERE i.indrelid = c.oid AND (NOT i.indisvalid OR i.indisclustered OR x.reltablespace <> 0
                     OR EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = x.oid AND attstattarget >= 0)
                     OR (k.oid IS NOT NULL AND x.reloptions IS NOT NULL)
                     OR EXISTS (SELECT FROM pg_catalog.pg_description WHERE objoid IN (x.oid, k.oid))))
        THEN 'an index of the partition has settings that a copy would lack'
    ELSE (SELECT pg_describe_object(d.classid, d.objid, 0) || ' depends on the partition' FROM pg_catalog.pg_depend d
          WHERE (d.refclassid, d.refobjid) IN (('pg_catalog.pg_class'::regclass, c.oid), ('pg_catalog.pg_type'::regclass, c.reltype))
            AND d.deptype <> 'i' AND d.classid <> 'pg_catalog.pg_attrdef'::regclass
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_index WHERE d.classid = 'pg_catalog.pg_class'::regclass AND indexrelid = d.objid)
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE d.classid = 'pg_catalog.pg_constraint'::regclass
                            AND oid = d.objid AND conrelid = c.oid AND contype IN ('c', 'n', 'p', 'u') AND convalidated)
          LIMIT 1)
END
FROM pg_catalog.pg_class c WHERE c.oid = ANY ('{{ "{" }}{{ leaves|join(",") }}}'::oid[])
