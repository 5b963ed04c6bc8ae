{#- The tables that share a foreign key with one of these, whether the role may lock them, and whether they refer to it. -#}
WITH RECURSIVE partners (oid, is_referrer) AS (
    SELECT CASE WHEN k.conrelid = own THEN k.confrelid ELSE k.conrelid END, k.confrelid = own
    FROM unnest(ARRAY[{{ tables|join(", ") }}]::regclass[]) AS own
    JOIN pg_catalog.pg_constraint k ON k.contype = 'f' AND k.conparentid = 0 AND own IN (k.conrelid, k.confrelid)
    UNION
    SELECT inhrelid, false FROM partners
    JOIN pg_catalog.pg_inherits ON inhparent = partners.oid AND NOT is_referrer
    JOIN pg_catalog.pg_class c ON c.oid = inhrelid AND c.relispartition
)
SELECT n.nspname::text, c.relname::text,
       has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(n.oid, 'USAGE'),
       bool_or(is_referrer)
FROM partners
JOIN pg_catalog.pg_class c USING (oid)
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
GROUP BY c.oid, n.oid
ORDER BY c.relispartition, c.oid
