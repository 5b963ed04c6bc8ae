{#- The staged rows whose match is not left over, and so was identical to another input row. -#}
SELECT count(*) FROM {{ staging }} AS source
WHERE NOT EXISTS (SELECT FROM {{ leftovers }} AS target WHERE {{ same_key }})
  AND EXISTS (SELECT FROM {{ rows }} AS target WHERE {{ same_key }})
