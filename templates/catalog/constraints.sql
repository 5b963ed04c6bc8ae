-- The CHECK and foreign key constraints of table $1 that this role can judge a row by, as JSON.
SELECT json_build_object(
    'name', k.conname,
    'columns', (SELECT json_agg(a.attname ORDER BY c.position)
                FROM unnest(k.conkey) WITH ORDINALITY c (attnum, position)
                JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = c.attnum),
    'check', pg_get_expr(k.conbin, k.conrelid),
    'reference', (SELECT json_build_object(
            'table', json_build_object('schema', n.nspname, 'name', r.relname),
            'columns', (SELECT json_agg(a.attname ORDER BY c.position)
                        FROM unnest(k.confkey) WITH ORDINALITY c (attnum, position)
                        JOIN pg_catalog.pg_attribute a ON a.attrelid = r.oid AND a.attnum = c.attnum),
            'is_partitioned', r.relkind = 'p',
            'matches_full', k.confmatchtype = 'f',
            'is_deferred', k.condeferred)
        FROM pg_catalog.pg_class r
        JOIN pg_catalog.pg_namespace n ON n.oid = r.relnamespace
        WHERE r.oid = k.confrelid)
)::text
FROM pg_catalog.pg_constraint k
WHERE k.conrelid = to_regclass($1) AND cardinality(k.conkey) > 0 AND 0 < ALL (k.conkey)
  AND to_jsonb(k) -> 'conenforced' IS DISTINCT FROM 'false'
  AND CASE k.contype
      WHEN 'c' THEN true
      -- A key to a partitioned table has a copy for each partition. Postgres's own check sees every row.
      WHEN 'f' THEN NOT EXISTS (SELECT FROM pg_catalog.pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid)
          AND has_table_privilege(k.confrelid, 'SELECT') AND NOT row_security_active(k.confrelid)
          AND has_schema_privilege((SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = k.confrelid), 'USAGE')
      END
ORDER BY k.contype, k.conname
