DELETE FROM {{ staging }} WHERE pgwright_row IN (
    SELECT pgwright_row FROM (
        SELECT pgwright_row, row_number() OVER (
            PARTITION BY {{ key|join(", ") }} ORDER BY {{ order|join(", ") }}) AS pgwright_rank
        FROM {{ staging }} AS source
        {%- if let Some(condition) = condition %}
        WHERE {{ condition }}
        {%- endif %}
    ) AS ranked WHERE pgwright_rank > 1)
