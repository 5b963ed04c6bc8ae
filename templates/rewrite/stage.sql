{#- The rows have lost their places in the input, which their negative numbers show. -#}
INSERT INTO {{ staging }} (pgwright_row, {{ columns|join(", ") }})
SELECT -({{ staged }} + row_number() OVER ()), {{ columns|join(", ") }} FROM {{ rows }} AS source
