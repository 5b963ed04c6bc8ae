DELETE FROM {{ table }} AS target
WHERE EXISTS (SELECT FROM {{ staging }} AS source WHERE {{ on }})
{%- if let Some(condition) = condition %} AND {{ condition }}{% endif %}
