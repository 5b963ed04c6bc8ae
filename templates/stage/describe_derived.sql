{#- CASE refuses a function that returns a set, and the row beside it refuses an aggregate. -#}
SELECT {{ value }} AS value, CASE WHEN true THEN {{ value }} END IS NULL AS is_single, source IS NULL AS is_by_row
FROM {{ rows }} AS source
