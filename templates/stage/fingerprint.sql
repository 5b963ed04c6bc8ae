SELECT md5(coalesce(string_agg(value, ',' ORDER BY value COLLATE "C"), ''))
FROM (SELECT DISTINCT ROW({{ columns|join(", ") }})::text AS value FROM {{ staging }}) AS staged
