{#- For each of these partitions, what a rebuilt one would lose or could not be given, if anything.
    A user's column options are n_distinct and n_distinct_inherited. Postgres 15.20 gives every column one of its own. -#}
SELECT c.oid, CASE
    {#- COPY would refuse FREEZE, at the cost of the connection. #}
    WHEN EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE name <> '') THEN 'the session has an open cursor'
    WHEN NOT (pg_has_role(c.relowner, 'USAGE') AND has_schema_privilege(c.relnamespace, 'CREATE')) THEN 'the role does not own the partition'
    WHEN NOT has_table_privilege(pg_partition_root(c.oid), 'DELETE') THEN 'the role lacks DELETE on the table'
    WHEN watcher IS NOT NULL THEN format('the database has the event trigger %s', watcher)
    WHEN (c.relkind, c.relpersistence, c.relreplident, c.reloftype, c.relforcerowsecurity) <> ('r', 'p', 'd', 0, false)
      {#- Only the heap is known to freeze rows as it is told. #}
      OR (SELECT amhandler FROM pg_catalog.pg_am WHERE oid = c.relam) <> 'pg_catalog.heap_tableam_handler'::regproc
      OR EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = c.reltoastrelid AND reloptions IS NOT NULL)
      OR EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                 AND (attacl IS NOT NULL OR attidentity <> '' OR attoptions::text ~ 'n_distinct' OR attstattarget >= 0))
      OR EXISTS (SELECT FROM pg_catalog.aclexplode(c.relacl) WHERE grantor <> c.relowner)
      OR EXISTS (SELECT FROM pg_catalog.pg_type WHERE oid = c.reltype AND (typacl IS NOT NULL OR obj_description(oid, 'pg_type') IS NOT NULL))
      OR EXISTS (SELECT FROM pg_catalog.pg_seclabel WHERE objoid = c.oid)
        THEN 'the partition has storage settings, column settings or grants that a copy would lack'
    WHEN EXISTS (SELECT FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid
                 LEFT JOIN pg_catalog.pg_constraint k ON k.conindid = x.oid AND k.conrelid = c.oid
                 WHERE i.indrelid = c.oid AND (NOT i.indisvalid OR i.indisclustered OR i.indisreplident
                     OR EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = x.oid AND attstattarget >= 0)
                     OR (k.oid IS NOT NULL AND x.reloptions IS NOT NULL)
                     OR EXISTS (SELECT FROM pg_catalog.pg_description WHERE objoid IN (x.oid, k.oid))))
        THEN 'an index of the partition has settings that a copy would lack'
    {#- ATTACH would build it. #}
    WHEN (SELECT count(*) FROM pg_catalog.pg_index WHERE indrelid = (SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid))
       > (SELECT count(*) FROM pg_catalog.pg_inherits WHERE inhrelid = ANY (own.indexes))
        THEN 'the partition lacks an index of its table'
    {#- The exchange locks it, and may have to attach it again. #}
    WHEN EXISTS (SELECT FROM pg_catalog.pg_inherits i
                 JOIN pg_catalog.pg_partitioned_table p ON p.partrelid = i.inhparent
                 JOIN pg_catalog.pg_class d ON d.oid = p.partdefid
                 WHERE i.inhrelid = c.oid AND (d.relkind = 'f' OR NOT pg_has_role(d.relowner, 'USAGE')
                     OR (SELECT count(*) FROM pg_catalog.pg_index WHERE indrelid = p.partrelid)
                      > (SELECT count(*) FROM pg_catalog.pg_index JOIN pg_catalog.pg_inherits ON inhrelid = indexrelid WHERE indrelid = d.oid)))
        THEN 'the DEFAULT partition beside it is foreign, has another owner or lacks an index of its table'
    WHEN EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass
                 AND objid = ANY (own.indexes || c.oid) AND deptype IN ('e', 'x'))
        THEN 'the partition or one of its indexes is part of an extension'
    ELSE (SELECT pg_describe_object(d.classid, d.objid, d.objsubid) || ' depends on the partition'
          FROM (SELECT 'pg_catalog.pg_class'::regclass, unnest(own.indexes || c.oid)
                UNION ALL
                SELECT 'pg_catalog.pg_type'::regclass, unnest(ARRAY[oid, typarray]) FROM pg_catalog.pg_type WHERE oid = c.reltype
               ) AS dropped (class, oid)
          JOIN pg_catalog.pg_depend d ON (d.refclassid, d.refobjid) = (dropped.class, dropped.oid)
          {#- The partition's own defaults, indexes and constraints are copied, unless they name it. #}
          WHERE d.deptype <> 'i' AND NOT ((d.deptype <> 'n' OR d.refobjsubid > 0) AND CASE d.classid
              WHEN 'pg_catalog.pg_attrdef'::regclass THEN EXISTS (SELECT FROM pg_catalog.pg_attrdef WHERE oid = d.objid AND adrelid = c.oid)
              WHEN 'pg_catalog.pg_class'::regclass THEN d.objid = ANY (own.indexes)
              WHEN 'pg_catalog.pg_constraint'::regclass THEN EXISTS (SELECT FROM pg_catalog.pg_constraint
                  WHERE oid = d.objid AND conrelid = c.oid AND contype IN ('c', 'n', 'p', 'u') AND convalidated)
              ELSE false END)
          LIMIT 1)
END
FROM pg_catalog.pg_class c,
    LATERAL (SELECT ARRAY(SELECT indexrelid FROM pg_catalog.pg_index WHERE indrelid = c.oid) OFFSET 0) AS own (indexes),
    {#- Replacing rows runs no DDL. The trigger of Citus looks only at the tables that Citus manages. #}
    (SELECT min(evtname) FROM pg_catalog.pg_event_trigger
     WHERE evtenabled <> 'D' AND evtevent IN ('ddl_command_start', 'ddl_command_end', 'sql_drop') AND evtname <> 'citus_cascade_to_partition'
       AND coalesce(evttags && '{CREATE TABLE,ALTER TABLE,DROP TABLE,CREATE INDEX,ALTER INDEX,COMMENT,GRANT,REVOKE}', true)) AS events (watcher)
WHERE c.oid = ANY ('{{ "{" }}{{ leaves|join(",") }}}'::oid[])
