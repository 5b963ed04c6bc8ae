SELECT row_number() OVER (ORDER BY {{ order|join(", ") }}) FROM {{ rows }} AS source LIMIT 0
