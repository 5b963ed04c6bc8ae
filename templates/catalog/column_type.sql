{#- Keys and values that describe the column `a`, whose type is `t`. Its row in `base` has the type `b`, which is no domain. -#}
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
                           WHERE oid = a.attcollation), true)
