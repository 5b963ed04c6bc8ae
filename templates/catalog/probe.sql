-- The names and types of the columns of relation $1, as JSON.
-- And whether this transaction holds a lock on one of the relations $2.
WITH RECURSIVE found (oid) AS (
    SELECT to_regclass($1)::oid
), base (attnum, type, modifier, not_null) AS (
    {% include "catalog/base_types.sql" %}
)
SELECT coalesce(json_agg(json_build_object({% include "catalog/column_type.sql" %}) ORDER BY a.attnum), '[]')::text,
       EXISTS (SELECT FROM pg_catalog.pg_locks WHERE cardinality($2) > 0 AND pid = pg_backend_pid() AND relation = ANY ($2))
FROM base
JOIN pg_catalog.pg_type b ON b.oid = base.type AND b.typtype <> 'd'
JOIN pg_catalog.pg_attribute a ON a.attrelid = (TABLE found) AND a.attnum = base.attnum
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
