{#- A user's function by one of these names that may read a table. -#}
SELECT format('the predicate may call %I, which is not immutable', proname) FROM pg_catalog.pg_proc
WHERE proname = ANY (ARRAY[{{ names|join(", ") }}]::name[]) AND provolatile <> 'i' AND pronamespace <> 'pg_catalog'::regnamespace
ORDER BY proname LIMIT 1
