WITH bad AS (
    DELETE FROM {{ staging }} AS source WHERE {{ is_bad }}
    RETURNING source.pgwright_row, {{ reason }}, (to_jsonb(source.*) - '{pgwright_row,pgwright_absent}'::text[])::text
)
SELECT * FROM bad LIMIT {{ limit }}
