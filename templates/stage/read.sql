SELECT ARRAY[pgwright_row::text{% for column in columns %}, {{ column }}::text{% endfor %}]
FROM {{ staging }} ORDER BY pgwright_row
