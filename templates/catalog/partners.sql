{#- The tables that share a foreign key with one of these, whether the role may lock them, and whether they refer to it. -#}
SELECT n.nspname::text, c.relname::text,
       has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(n.oid, 'USAGE'),
       bool_or(k.conrelid = c.oid)
FROM unnest(ARRAY[{{ tables|join(", ") }}]::regclass[]) AS own
JOIN pg_catalog.pg_constraint k ON k.contype = 'f' AND k.conparentid = 0 AND own IN (k.conrelid, k.confrelid)
JOIN pg_catalog.pg_class c ON c.oid = CASE WHEN k.conrelid = own THEN k.confrelid ELSE k.conrelid END
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
GROUP BY c.oid, n.oid
ORDER BY c.oid
