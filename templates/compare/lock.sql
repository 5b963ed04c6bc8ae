{#- A transaction's rows become visible all at once. So a row whose xmin was seen before the read-back has not changed since. -#}
SELECT count(*) FROM (
    SELECT FROM {{ table }} AS target
    WHERE {{ condition }} AND xmin IN (SELECT pgwright_xmin FROM {{ versions }})
      AND NOT EXISTS (SELECT FROM {{ leftovers }} AS source WHERE {{ same_key }})
    FOR NO KEY UPDATE OF target) AS locked
