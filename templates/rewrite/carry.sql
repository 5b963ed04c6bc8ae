INSERT INTO {{ carried }} ({{ columns|join(", ") }})
SELECT {{ columns|join(", ") }} FROM {{ leaf }} AS target
WHERE NOT EXISTS (SELECT FROM {{ load_table }} AS source WHERE {{ same_key }})
