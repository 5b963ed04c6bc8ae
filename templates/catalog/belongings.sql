-- What dropping table $1 and its partitions $2 would hit, as JSON.
WITH family AS (
    SELECT * FROM pg_catalog.pg_class WHERE oid = ANY ($2)
), columns AS (
    SELECT * FROM pg_catalog.pg_attribute WHERE attrelid = ANY ($2) AND attnum > 0 AND NOT attisdropped
), things (relation, kind, name) AS (
    SELECT indrelid, 'index', indexrelid::regclass::text
    FROM pg_catalog.pg_index JOIN pg_catalog.pg_class x ON x.oid = indexrelid
    WHERE indrelid = ANY ($2) AND NOT x.relispartition
    UNION
    SELECT oid, 'grants to', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM family, LATERAL (SELECT relacl UNION ALL SELECT attacl FROM pg_catalog.pg_attribute WHERE attrelid = family.oid) AS lists (acl),
         aclexplode(acl)
    WHERE grantee <> relowner
    UNION
    SELECT tgrelid, 'trigger', tgname FROM pg_catalog.pg_trigger WHERE tgrelid = ANY ($2) AND NOT tgisinternal
    UNION
    SELECT polrelid, 'policy', polname FROM pg_catalog.pg_policy WHERE polrelid = ANY ($2)
    UNION
    SELECT ev_class, 'rule', rulename FROM pg_catalog.pg_rewrite WHERE ev_class = ANY ($2)
    UNION
    SELECT conrelid, 'constraint', conname FROM pg_catalog.pg_constraint
    WHERE conrelid = ANY ($2) AND contype IN ('c', 'f') AND conparentid = 0 AND (conrelid = $1 OR coninhcount = 0)
      AND conname <> 'pgwright_layout'
    UNION
    SELECT refobjid, 'sequence', objid::regclass::text FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_sequence ON seqrelid = objid
    WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = classid AND refobjid = ANY ($2) AND deptype = 'a'
      -- That of a serial column is named with its default.
      AND NOT EXISTS (SELECT FROM pg_catalog.pg_attrdef a JOIN pg_catalog.pg_depend used ON used.objid = a.oid
                      WHERE (adrelid, adnum, used.refobjid) = (d.refobjid, d.refobjsubid, d.objid))
    UNION
    SELECT stxrelid, 'statistics object', stxname FROM pg_catalog.pg_statistic_ext WHERE stxrelid = ANY ($2)
    UNION
    SELECT prrelid, 'its place in publication', pubname
    FROM pg_catalog.pg_publication_rel JOIN pg_catalog.pg_publication p ON p.oid = prpubid WHERE prrelid = ANY ($2)
    UNION
    SELECT inhrelid, 'its inheritance from', inhparent::regclass::text FROM pg_catalog.pg_inherits WHERE inhrelid = $1
    UNION
    SELECT objoid, 'comments', NULL FROM pg_catalog.pg_description WHERE classoid = 'pg_catalog.pg_class'::regclass AND objoid = ANY ($2)
    UNION
    SELECT objoid, 'security labels', NULL FROM pg_catalog.pg_seclabel WHERE classoid = 'pg_catalog.pg_class'::regclass AND objoid = ANY ($2)
    UNION
    SELECT oid, 'storage parameter', unnest(reloptions) FROM family
    UNION
    SELECT oid, kind, name FROM family, LATERAL (VALUES
        (relrowsecurity OR relforcerowsecurity, 'row security', NULL),
        (relreplident <> 'd', 'its replica identity', NULL),
        (relpersistence = 'u', 'UNLOGGED', NULL),
        (pg_get_userbyid(relowner) <> current_user, 'its owner', relowner::regrole::text),
        (reltablespace <> 0, 'its place in tablespace', (SELECT spcname FROM pg_catalog.pg_tablespace WHERE oid = reltablespace)),
        (relam NOT IN (0, (SELECT oid FROM pg_catalog.pg_am WHERE amname = current_setting('default_table_access_method'))),
         'its access method', (SELECT amname FROM pg_catalog.pg_am WHERE oid = relam))) AS settings (is_set, kind, name)
    WHERE is_set
    UNION
    SELECT attrelid, 'the storage or statistics settings of', quote_ident(attname)
    FROM columns JOIN pg_catalog.pg_type t ON t.oid = atttypid
    WHERE attstorage <> typstorage OR attcompression <> '' OR attstattarget >= 0 OR attoptions::text ~ 'n_distinct'
), column_things (relation, position, name, kind, expression) AS (
    SELECT attrelid, attnum, attname, kind,
           coalesce((SELECT pg_get_expr(adbin, 0) FROM pg_catalog.pg_attrdef
                     WHERE kind = 'default' AND adrelid = attrelid AND adnum = attnum), '')
    FROM columns JOIN pg_catalog.pg_type t ON t.oid = atttypid, LATERAL (VALUES
        (typtype = 'd' OR atttypmod >= 0, 'limits'),
        (attidentity <> '', 'identity'),
        (atthasdef AND attgenerated = '', 'default'),
        (attgenerated <> '', 'generation'),
        (attnotnull, 'not_null'),
        (attcollation <> typcollation, 'collation')) AS properties (is_set, kind)
    WHERE is_set
), of_partitions (relation, kind, name) AS (
    SELECT * FROM things WHERE (kind, coalesce(name, '')) NOT IN (SELECT kind, coalesce(name, '') FROM things WHERE relation = $1)
    UNION ALL
    SELECT relation, CASE kind WHEN 'default' THEN 'the default of' ELSE 'NOT NULL on' END, quote_ident(name) FROM column_things
    WHERE kind IN ('default', 'not_null')
      AND (name, kind, expression) NOT IN (SELECT name, kind, expression FROM column_things WHERE relation = $1)
)
SELECT json_build_object(
    'views', ARRAY(SELECT DISTINCT r.ev_class::regclass::text
                   FROM pg_catalog.pg_depend d
                   JOIN pg_catalog.pg_rewrite r ON r.oid = d.objid AND r.ev_class <> d.refobjid
                   WHERE d.classid = 'pg_catalog.pg_rewrite'::regclass
                     AND d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = ANY ($2)),
    'of_table', ARRAY(SELECT concat_ws(' ', kind, name) FROM things WHERE relation = $1 ORDER BY lower(kind), name),
    'of_columns', ARRAY(SELECT json_build_array(kind, name) FROM column_things WHERE relation = $1 ORDER BY position),
    'of_partitions', ARRAY(
        SELECT json_build_object('example', concat_ws(' ', kind, name), 'partition', relation::regclass::text, 'count', count)
        FROM (SELECT DISTINCT ON (kind) *, count(*) OVER (PARTITION BY kind) FROM of_partitions ORDER BY kind, relation, name) AS kinds)
)::text
