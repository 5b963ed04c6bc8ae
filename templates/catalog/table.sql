-- Everything the planner needs to know about relation $2 in schema $1 (NULL: on the search path),
-- as JSON. $3 also asks for what dropping it would hit. It keeps no lock on the relation.
WITH RECURSIVE found AS (
{% include "catalog/found.sql" %}
), tree (oid, parent, depth) AS (
    SELECT oid, NULL::oid, 0 FROM found
    UNION ALL
    SELECT i.inhrelid, i.inhparent, tree.depth + 1
    FROM tree
    JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid
    WHERE NOT i.inhdetachpending
), family (oids) AS (
    SELECT array_agg(oid) FROM tree
), base (attnum, type, modifier) AS (
    SELECT a.attnum, a.atttypid, a.atttypmod
    FROM found
    JOIN pg_catalog.pg_attribute a ON a.attrelid = found.oid AND a.attnum > 0 AND NOT a.attisdropped
    UNION ALL
    SELECT base.attnum, t.typbasetype, t.typtypmod
    FROM base
    JOIN pg_catalog.pg_type t ON t.oid = base.type AND t.typtype = 'd'
)
SELECT json_build_object(
    'schema', coalesce((SELECT nspname::text FROM found), $1, current_schema()),
    'schema_exists', $1 IS NULL OR $1 = 'pg_temp' OR EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1::name),
    'role', current_user,
    'citus', to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL,
    'ledger', (SELECT json_build_object('runs', count(*) FILTER (WHERE relname = 'runs') > 0,
                                        'events', count(*) FILTER (WHERE relname = 'events') > 0)
               FROM pg_catalog.pg_class
               WHERE relname IN ('runs', 'events') AND relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'pgwright')),
    'table', (SELECT json_build_object(
        'kind', relkind,
        'stamp', json_build_object('own', {% include "catalog/own_stamp.sql" %}, 'family', {% include "catalog/family_stamp.sql" %}),
        'root', (SELECT json_build_object('schema', n.nspname, 'name', c.relname)
                 FROM pg_catalog.pg_class c
                 JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
                 WHERE c.oid = CASE WHEN found.relispartition THEN pg_partition_root(found.oid)::oid END),
        'row_security', row_security_active(found.oid),
        'options', coalesce(reloptions, '{}'),
        'inherited', json_build_object(
            'owner', nullif(pg_get_userbyid(relowner), current_user),
            'row_security', relrowsecurity,
            'tablespace', (SELECT spcname FROM pg_catalog.pg_tablespace WHERE oid = reltablespace),
            'replica_identity', relreplident),
        'recorded_layout', (SELECT pg_get_expr(conbin, 0) FROM pg_catalog.pg_constraint
                            WHERE conrelid = found.oid AND conname = 'pgwright_layout' AND NOT found.relispartition),
        'row_triggers', EXISTS (SELECT FROM pg_catalog.pg_trigger
                                WHERE tgrelid = ANY (family.oids) AND tgtype & 3 = 3 AND tgenabled <> 'D'),
        'columns', (SELECT coalesce(json_agg(json_build_object(
                'name', a.attname,
                'type_oid', a.atttypid::int8,
                'type_name', format_type(a.atttypid, a.atttypmod),
                'base_name', format_type(base.type, base.modifier),
                'bare_name', format_type(base.type, -1),
                'modifier', base.modifier,
                'string', 'S' IN (b.typcategory, coalesce((SELECT typcategory FROM pg_catalog.pg_type WHERE oid = b.typelem), 'X')),
                'operators', (SELECT n.nspname FROM pg_catalog.pg_operator o
                              JOIN pg_catalog.pg_namespace n ON n.oid = o.oprnamespace
                              WHERE (o.oprname, o.oprleft, o.oprright, o.oprnamespace) = ('=', b.oid, b.oid, b.typnamespace)
                                AND n.nspname <> ALL (current_schemas(true))),
                'collation', CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text END,
                'deterministic', coalesce((SELECT collisdeterministic FROM pg_catalog.pg_collation
                                           WHERE oid = a.attcollation), true),
                'not_null', a.attnotnull OR t.typnotnull,
                'default', coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(t.typdefaultbin, 0)),
                'generated', a.attgenerated <> '',
                'always_identity', a.attidentity = 'a',
                'sequence', (SELECT json_build_object(
                        'name', json_build_object('schema', n.nspname, 'name', s.relname),
                        'ascending', q.seqincrement > 0,
                        'movable', has_table_privilege(s.oid, 'UPDATE') AND has_table_privilege(s.oid, 'SELECT'))
                    FROM pg_catalog.pg_class s
                    JOIN pg_catalog.pg_sequence q ON q.seqrelid = s.oid
                    JOIN pg_catalog.pg_namespace n ON n.oid = s.relnamespace
                    WHERE s.oid IN (
                        SELECT objid FROM pg_catalog.pg_depend
                        WHERE a.attidentity <> '' AND refclassid = 'pg_catalog.pg_class'::regclass
                          AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
                        UNION ALL
                        SELECT refobjid FROM pg_catalog.pg_depend
                        WHERE classid = 'pg_catalog.pg_attrdef'::regclass AND objid = d.oid
                          AND pg_get_expr(d.adbin, d.adrelid) ~ '^nextval[(].*::regclass[)]$')
                    LIMIT 1)
            ) ORDER BY a.attnum), '[]')
            FROM base
            JOIN pg_catalog.pg_type b ON b.oid = base.type AND b.typtype <> 'd'
            JOIN pg_catalog.pg_attribute a ON a.attrelid = found.oid AND a.attnum = base.attnum
            JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
            LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum),
        'unique', (SELECT coalesce(json_agg(json_build_object(
                'columns', (SELECT json_agg(a.attname ORDER BY k.position)
                            FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k (attnum, position)
                            JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum),
                'plain', i.indisunique AND i.indisvalid AND NOT i.indisexclusion AND i.indpred IS NULL AND i.indexprs IS NULL
                    AND NOT EXISTS (SELECT FROM unnest(i.indkey, i.indcollation) k (attnum, coll)
                        JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum AND a.attcollation <> k.coll
                        JOIN pg_catalog.pg_collation c ON c.oid IN (a.attcollation, k.coll) AND NOT c.collisdeterministic),
                'primary', i.indisprimary,
                'immediate', i.indimmediate,
                'nulls_match', i.indnullsnotdistinct
            ) ORDER BY i.indexrelid), '[]')
            FROM pg_catalog.pg_index i
            WHERE i.indrelid = found.oid AND (i.indisunique OR i.indisexclusion)),
        'referrers', (SELECT coalesce(json_agg(json_build_object(
                'table', k.conrelid::regclass::text,
                'own', k.conrelid = ANY (family.oids),
                'deferred', k.condeferred AND k.confdeltype = 'a',
                'cascades', k.confdeltype IN ('c', 'n', 'd')
            ) ORDER BY k.oid), '[]')
            FROM pg_catalog.pg_constraint k
            WHERE k.contype = 'f' AND k.confrelid = ANY (family.oids) AND (k.conparentid = 0 OR found.relispartition)),
        'nodes', (SELECT json_agg(json_build_object(
                'oid', c.oid::int8,
                'name', json_build_object('schema', n.nspname, 'name', c.relname),
                'parent', tree.parent::int8,
                'bound', pg_get_expr(c.relpartbound, 0),
                'key', (SELECT json_build_object(
                        'strategy', p.partstrat,
                        'expressions', pg_get_expr(p.partexprs, p.partrelid),
                        'collations', (SELECT json_agg(CASE WHEN k.oid NOT IN (0, coalesce(a.attcollation, 100))
                                                            THEN k.oid::regcollation::text END ORDER BY k.position)
                                       FROM unnest(p.partcollation::oid[], p.partattrs::int2[])
                                            WITH ORDINALITY k (oid, attnum, position)
                                       LEFT JOIN pg_catalog.pg_attribute a
                                            ON a.attrelid = p.partrelid AND a.attnum = k.attnum),
                        'columns', (SELECT json_agg(a.attname ORDER BY k.position)
                                    FROM unnest(p.partattrs::int2[]) WITH ORDINALITY k (attnum, position)
                                    LEFT JOIN pg_catalog.pg_attribute a
                                         ON a.attrelid = p.partrelid AND a.attnum = k.attnum))
                    FROM pg_catalog.pg_partitioned_table p
                    WHERE p.partrelid = c.oid AND c.relkind = 'p')
            ) ORDER BY tree.depth, c.oid)
            FROM tree
            JOIN pg_catalog.pg_class c ON c.oid = tree.oid
            JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
            WHERE tree.depth = 0 OR c.relispartition),
        'views', ARRAY(SELECT DISTINCT r.ev_class::regclass::text
                       FROM pg_catalog.pg_depend d
                       JOIN pg_catalog.pg_rewrite r ON r.oid = d.objid AND r.ev_class <> d.refobjid
                       WHERE $3 AND d.classid = 'pg_catalog.pg_rewrite'::regclass
                         AND d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = ANY (family.oids)),
        'belongings', ARRAY(
            SELECT 'index ' || indexrelid::regclass FROM pg_catalog.pg_index WHERE $3 AND indrelid = found.oid
            UNION ALL
            SELECT DISTINCT 'grants to ' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM aclexplode(relacl) WHERE $3 AND grantee <> relowner
            UNION ALL
            SELECT 'trigger ' || tgname FROM pg_catalog.pg_trigger WHERE $3 AND tgrelid = found.oid AND NOT tgisinternal
            UNION ALL
            SELECT 'policy ' || polname FROM pg_catalog.pg_policy WHERE $3 AND polrelid = found.oid
            UNION ALL
            SELECT 'constraint ' || conname FROM pg_catalog.pg_constraint
            WHERE $3 AND conrelid = found.oid AND contype IN ('c', 'f') AND conparentid = 0 AND conname <> 'pgwright_layout'
            UNION ALL
            SELECT 'its place in publication ' || p.pubname
            FROM pg_catalog.pg_publication_rel r JOIN pg_catalog.pg_publication p ON p.oid = r.prpubid
            WHERE $3 AND r.prrelid = found.oid)
    ) FROM found, family)
)::text
