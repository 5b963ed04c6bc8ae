DELETE FROM {{ table }} AS target
{% if joins %}USING {{ staging }} AS source
WHERE {{ on }}
{%- else %}WHERE EXISTS (SELECT FROM {{ staging }} AS source WHERE {{ on }})
{%- endif %}
{%- if let Some(condition) = condition %} AND {{ condition }}{% endif %}
