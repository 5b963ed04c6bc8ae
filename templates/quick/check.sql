-- The stamp of relation $2 in schema $1, the bounds of its partitions $3, and whether table $4 has subscribers.
SELECT {% include "catalog/own_stamp.sql" %},
    ARRAY(SELECT (SELECT pg_get_expr(relpartbound, 0) FROM pg_catalog.pg_class WHERE oid = node) FROM unnest($3) AS node),
    {% if events %}EXISTS (SELECT FROM pgwright.subscriptions WHERE table_name = $4){% else %}$4 IS NULL{% endif %}
FROM ({% include "catalog/found.sql" %}) AS found
