SELECT ARRAY[pgwright_row], ARRAY[{% for column in columns %}{{ column }}::text{% if !loop.last %}, {% endif %}{% endfor %}]
FROM {{ rows }} AS {{ alias }}
WHERE {{ condition }}
LIMIT 1
