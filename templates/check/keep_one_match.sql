UPDATE {{ changes }} SET pgwright_clause = 0 WHERE ctid IN (
    SELECT pgwright_change FROM (
        SELECT pgwright_change, row_number() OVER (
            PARTITION BY pgwright_table, pgwright_tid ORDER BY {{ order|join(", ") }}) AS pgwright_rank
        FROM {{ staging }} AS source
        JOIN (SELECT ctid AS pgwright_change, pgwright_row, pgwright_table, pgwright_tid FROM {{ changes }}
              WHERE pgwright_tid IS NOT NULL) AS matches USING (pgwright_row)
    ) AS ranked WHERE pgwright_rank > 1)
