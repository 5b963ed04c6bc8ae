SELECT FROM {{ table }} AS target
JOIN {{ updates }} AS source ON {{ on }}
HAVING count(*) < (SELECT count(*) FROM {{ updates }} AS updates)
