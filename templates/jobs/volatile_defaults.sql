SELECT a.attname::text
FROM pg_catalog.pg_attribute a
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_catalog.pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
WHERE a.attrelid = {{ table }}::oid AND EXISTS (
    SELECT FROM regexp_matches(coalesce(d.adbin, t.typdefaultbin)::text, 'funcid ([0-9]+)', 'g') AS called (oid)
    JOIN pg_catalog.pg_proc p ON p.oid = called.oid[1]::oid AND p.provolatile = 'v')
