(SELECT min(pgwright_row) AS pgwright_row{% for column in key %}, {{ column }}{% endfor %} FROM {{ rows }} AS source GROUP BY {{ key|join(", ") }})
