SELECT pgwright_row, given::text, {{ stored }}::text
FROM (SELECT source.pgwright_row, {{ value }} AS given FROM {{ raw }} AS source OFFSET 0) AS staged
WHERE given{{ exactly }} <> {{ stored }}{{ exactly }} LIMIT 1
