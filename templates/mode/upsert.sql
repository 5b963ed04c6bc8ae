{#- A partitioned table cannot return xmax, and a second look at the table would miscount a row that
    another writer has just inserted. So the statement counts its updates in a setting. -#}
{% macro count(name) -%}
set_config('pgwright.rows_{{ name }}', (concat('0', current_setting('pgwright.rows_{{ name }}', true))::int8 + 1)::text, true)
{%- endmacro -%}
{{ insert }}
ON CONFLICT ({{ key|join(", ") }}){% if let Some(predicate) = predicate %} WHERE {{ predicate }}{% endif %} DO {% if set.is_empty() %}NOTHING{% else %}UPDATE SET
    {% for (column, value) in set %}{{ column }} = {{ value }}{% if !loop.last %}, {% endif %}{% endfor %}
{%- if !counted %}
WHERE {% if let Some(condition) = condition %}(SELECT {{ condition }} FROM (SELECT excluded.*) AS source) AND {% endif %}{{ changed }}
{%- else %}
WHERE CASE
{%- if let Some(condition) = condition %}
    WHEN (SELECT {{ condition }} FROM (SELECT excluded.*) AS source) IS NOT TRUE
    THEN {{ count("skipped") }} IS NULL
{%- endif %}
    WHEN {{ changed }}
    THEN {{ count("updated") }}{% if let Some(note) = note %} || {{ note }}{% endif %} IS NOT NULL
END{% endif %}{% endif %}
