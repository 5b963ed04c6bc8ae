{#- Postgres runs each part when the query first reads it, so the order of the tallies is that of the writes. -#}
WITH {% if !queries.is_empty() %}{{ changes }} ({{ columns|join(", ") }}) AS MATERIALIZED (
{{ queries|join("\nUNION ALL\n") }}
){% if !links.is_empty() %}, {% endif %}{% endif %}
{%- for link in links %}{{ link.name }} AS (
{{ link.statement }}
RETURNING {{ link.returned|join(", ") }}
){% if !loop.last %}, {% endif %}{% endfor %}
{% for link in links %}{% if !loop.first %}
UNION ALL
{% endif %}{{ link.tally }}{% endfor %}
{%- for summary in summaries %}{% if !loop.first || !links.is_empty() %}
UNION ALL
{% endif %}SELECT *{% if has_changes %}, NULL::bytea{% endif %} FROM ({{ summary }}) AS summary
{%- endfor %}
