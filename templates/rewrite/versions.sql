{#- Any insert, update or delete changes how many rows each transaction has in the partition. -#}
(SELECT md5(coalesce(string_agg(version, ',' ORDER BY version COLLATE "C"), ''))
 FROM (SELECT concat(xmin, ':', count(*)) AS version FROM {{ leaf }} GROUP BY xmin) AS versions)
