SELECT pgwright_row, {{ column }}::text, {{ stored }}::text FROM {{ raw }}
WHERE {{ column }}{{ exactly }} <> {{ stored }}{{ exactly }} LIMIT 1
