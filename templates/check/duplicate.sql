SELECT ARRAY[min(pgwright_row), max(pgwright_row)], ARRAY[{% for column in key %}{{ column }}::text{% if !loop.last %}, {% endif %}{% endfor %}]
FROM {{ staging }}
{%- if let Some(condition) = condition %}
WHERE {{ condition }}
{%- endif %}
GROUP BY {{ key|join(", ") }} HAVING count(*) > 1
LIMIT 1
