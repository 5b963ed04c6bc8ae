{% let columns_list = "{}"|format(columns|join(", ")) -%}
INSERT INTO {{ carried }} ({{ columns_list }})
SELECT {{ columns_list }} FROM {{ leaf }} AS target
WHERE NOT EXISTS (SELECT FROM {{ load_table }} AS source WHERE {{ same_key }})
