{#- The literal 'now' is read when Postgres analyzes the statement, and it analyzes a prepared one again after any DDL on
    its table. That does not cover the bounds of nested partitions $1, nor a name that comes to mean another table. -#}
WITH written AS (
{{ statement }}
RETURNING {{ returned|join(", ") }}
)
SELECT 'now'::timestamptz::text,
    to_regclass({{ given }})::oid = {{ oid }} AND NOT {% if events -%}
    EXISTS (SELECT FROM pgwright.subscriptions WHERE table_name = {{ table }})
    {%- else -%}
    EXISTS (SELECT FROM pg_catalog.pg_class WHERE relname = 'events' AND relnamespace = to_regnamespace('pgwright'))
    {%- endif %},
    {% if nested %}ARRAY(SELECT (SELECT pg_get_expr(relpartbound, 0) FROM pg_catalog.pg_class WHERE oid = node) FROM unnest($1) AS node)
    {%- else %}'{}'::text[]{% endif %},
    current_setting('pgwright.updated')::int8, current_setting('pgwright.skipped')::int8,
    array_agg(pgwright_table){% for key in keys %}, array_agg({{ key }}::text){% endfor %}
FROM written
