SELECT c.relname::text
FROM unnest(ARRAY[{{ names|join(", ") }}]) AS wanted
JOIN pg_catalog.pg_class c ON c.relname BETWEEN wanted::name AND (wanted || '~')::name
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace AND n.nspname = {{ schema }}
