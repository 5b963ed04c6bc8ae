-- The types $1 and those that they are built from, as JSON.
WITH RECURSIVE wanted (oid) AS (
    SELECT unnest($1)
    UNION
    SELECT part.oid
    FROM wanted
    JOIN pg_catalog.pg_type t ON t.oid = wanted.oid
    CROSS JOIN LATERAL (
        VALUES (t.typbasetype), (t.typelem)
        UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
        UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
    ) part (oid)
    WHERE part.oid <> 0
)
SELECT json_object_agg(t.oid, json_build_object(
    'name', t.typname,
    'schema', n.nspname,
    'class', CASE WHEN t.typtype = 'b' AND t.typcategory = 'A' THEN 'a' ELSE t.typtype END,
    'inner', coalesce(nullif(t.typbasetype, 0), nullif(t.typelem, 0),
                      (SELECT rngsubtype FROM pg_catalog.pg_range WHERE t.oid IN (rngtypid, rngmultitypid)))::int8,
    'labels', ARRAY(SELECT enumlabel FROM pg_catalog.pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
    'fields', ARRAY(SELECT json_build_array(attname, atttypid::int8) FROM pg_catalog.pg_attribute
                    WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
))::text
FROM wanted
JOIN pg_catalog.pg_type t ON t.oid = wanted.oid
JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
