{#- The rows have lost their places in the input, which their negative numbers show. -#}
{% let columns_list = "{}"|format(columns|join(", ")) -%}
INSERT INTO {{ staging }} (pgwright_row, {{ columns_list }})
SELECT -({{ staged }} + row_number() OVER ()), {{ columns_list }} FROM {{ rows }} AS source
