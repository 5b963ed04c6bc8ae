{#- OFFSET keeps a note from being made before the rows are sorted. -#}
INSERT INTO {{ table }} AS {{ alias }} ({{ columns|join(", ") }}){% if overriding %} OVERRIDING SYSTEM VALUE{% endif %}
SELECT {{ values|join(", ") }} FROM {% if note.is_some() %}(SELECT * FROM {% endif %}{{ rows }} AS source
{%- if !order.is_empty() %} ORDER BY {{ order|join(", ") }}{% endif %}
{%- if let Some(note) = note %} OFFSET 0) AS source
WHERE {{ note }}
{%- endif %}
