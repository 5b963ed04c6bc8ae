    SELECT c.*, n.nspname
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = $2::name
      AND CASE WHEN $1 IS NULL THEN n.nspname = ANY (current_schemas(true))
               WHEN $1 = 'pg_temp' THEN n.oid = pg_my_temp_schema()
               ELSE n.nspname = $1::name END
    ORDER BY array_position(current_schemas(true), n.nspname)
    LIMIT 1
