{#- LIMIT has each key looked up in the index, however small the table is. -#}
COPY (SELECT found.* FROM {{ keys }} AS source, LATERAL (
    SELECT {{ columns|join(", ") }} FROM {{ rows }} AS target WHERE {{ same_key }} LIMIT 1) AS found)
TO STDOUT (FORMAT binary)
