INSERT INTO {{ table }} AS {{ alias }} ({{ columns|join(", ") }}){% if overriding %} OVERRIDING SYSTEM VALUE{% endif %}
SELECT {{ columns|join(", ") }} FROM {{ rows }} AS source
{%- if !order.is_empty() %} ORDER BY {{ order|join(", ") }}{% endif %}
