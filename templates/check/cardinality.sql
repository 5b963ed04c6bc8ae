SELECT twice.rows, ARRAY[{% for column in columns %}source.{{ column }}::text{% if !loop.last %}, {% endif %}{% endfor %}]
FROM (
    SELECT ARRAY[min(pgwright_row), max(pgwright_row)] AS rows FROM {{ changes }}
    WHERE pgwright_tid IS NOT NULL
    GROUP BY {{ address|join(", ") }} HAVING min(pgwright_row) < max(pgwright_row)
    LIMIT 1
) AS twice
JOIN {{ staging }} AS source ON source.pgwright_row = twice.rows[1]
