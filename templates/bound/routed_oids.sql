ARRAY(SELECT DISTINCT {{ oids }}[node + 1] FROM {{ routes }} AS routes (nodes), unnest(nodes) AS node ORDER BY 1)
