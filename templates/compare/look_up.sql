{#- Postgres does not count on pruning partitions for each key, and would rather read them all. LIMIT leaves it no choice. -#}
(SELECT found.* FROM {{ keys }} AS source, LATERAL (
    SELECT {{ columns|join(", ") }} FROM {{ rows }} AS target WHERE {{ same_key }} LIMIT 1) AS found)
