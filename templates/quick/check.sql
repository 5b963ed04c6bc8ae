{#- The last row of a tally: the stamp of relation $2 in schema $1, whether it has subscribers, the upsert's
    counters, and the bounds of its partitions $3. -#}
SELECT NULL, 0::oid, ARRAY[{% include "catalog/own_stamp.sql" %},
        {% if events %}EXISTS (SELECT FROM pgwright.subscriptions WHERE table_name = {{ table }}){% else %}false{% endif %}::text,
        current_setting('pgwright.updated'), current_setting('pgwright.skipped')]
    || ARRAY(SELECT (SELECT pg_get_expr(relpartbound, 0) FROM pg_catalog.pg_class WHERE oid = node) FROM unnest($3) AS node), 0
FROM ({% include "catalog/found.sql" %}) AS found
