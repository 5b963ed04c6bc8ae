SELECT setval({{ literal }}, given.edge)
FROM (SELECT {% if !passed.is_empty() %}{% if ascending %}greatest{% else %}least{% endif %}({{ passed|join(", ") }}, {% endif -%}
{% if ascending %}max{% else %}min{% endif %}({{ column }}){% if !passed.is_empty() %}){% endif %}::int8 AS edge FROM {{ rows }} AS source) AS given, {{ sequence }} AS state
WHERE given.edge {% if ascending %}>{% else %}<{% endif %} state.last_value OR (given.edge = state.last_value AND NOT state.is_called)
