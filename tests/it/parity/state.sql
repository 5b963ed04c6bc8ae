-- The rows and the catalog of the schema `public`, one fact to a line, with no oids.
WITH relations AS MATERIALIZED (
    SELECT c.* FROM pg_depend JOIN pg_class c ON c.oid = objid
    WHERE (refclassid, refobjid, classid) = ('pg_namespace'::regclass, 'public'::regnamespace, 'pg_class'::regclass)
)
SELECT string_agg(relname || ': ' || replace(fact, E'\n', ' '), E'\n') FROM relations r, LATERAL (
    SELECT 'row ' || rows_of(r.oid) WHERE r.relkind = 'r'
    UNION ALL
    SELECT (relkind, relpersistence, relowner::regrole, coalesce(relacl, acldefault('r', relowner)), relrowsecurity, relforcerowsecurity,
            relreplident, pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid))::text
    WHERE relkind IN ('r', 'p')
    UNION ALL
    SELECT concat_ws(' ', 'storage', c.relname, c.reloptions, obj_description(c.oid, 'pg_class'),
        (SELECT amname FROM pg_am WHERE oid = c.relam), (SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace),
        (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid), (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid))
    FROM pg_class c WHERE c.oid = ANY (ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = r.oid) || r.oid)
    UNION ALL
    SELECT 'column ' || (attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, pg_get_expr(adbin, adrelid),
        attidentity, attgenerated, attstorage, attcompression, attstattarget, attoptions::text ~ 'n_distinct' IS TRUE, attacl, attislocal,
        col_description(attrelid, attnum))::text
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT 'constraint ' || (conname, pg_get_constraintdef(oid), conislocal, coninhcount, obj_description(oid, 'pg_constraint'))::text
    FROM pg_constraint WHERE conrelid = r.oid
    UNION ALL
    SELECT (pg_get_indexdef(indexrelid), indisvalid, indisclustered, indisreplident)::text FROM pg_index WHERE indrelid = r.oid
    UNION ALL
    SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = r.oid AND NOT tgisinternal
    UNION ALL
    SELECT 'policy ' || polname FROM pg_policy WHERE polrelid = r.oid
    UNION ALL
    SELECT pg_get_statisticsobjdef(oid) FROM pg_statistic_ext WHERE stxrelid = r.oid
) AS facts (fact)
