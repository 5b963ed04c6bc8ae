UPDATE {{ changes }} AS changes SET pgwright_clause = 0
FROM (
    SELECT {% for column in address %}{{ column }}, {% endfor %}pgwright_row, dense_rank() OVER (
        PARTITION BY {{ address|join(", ") }} ORDER BY {{ order|join(", ") }}) AS pgwright_rank
    FROM {{ staging }} AS source
    JOIN (SELECT {% for column in address %}{{ column }}, {% endfor %}pgwright_row FROM {{ changes }}
          WHERE pgwright_tid IS NOT NULL) AS matches USING (pgwright_row)
    WHERE {{ same_shard }}
) AS ranked
WHERE {% for column in address %}changes.{{ column }} = ranked.{{ column }} AND {% endfor -%}
changes.pgwright_row = ranked.pgwright_row AND pgwright_rank > 1
