{#- A table's row type shares its name. OFFSET has each name looked up in the indexes. -#}
SELECT DISTINCT taken.name::text
FROM unnest(ARRAY[{{ names|join(", ") }}]) AS wanted, LATERAL (
    SELECT relname, relnamespace FROM pg_catalog.pg_class WHERE relname BETWEEN wanted::name AND (wanted || '_~')::name
    UNION ALL
    SELECT typname, typnamespace FROM pg_catalog.pg_type WHERE typname BETWEEN wanted::name AND (wanted || '_~')::name
    OFFSET 0) AS taken (name, schema)
WHERE taken.schema = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = {{ schema }})
