DELETE FROM {{ table }} AS {{ alias }}
{%- if let Some(rows) = rows %} USING {{ rows }} AS source{% endif %}
WHERE {{ condition }}
