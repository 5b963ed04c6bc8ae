COPY (SELECT {{ columns|join(", ") }} FROM {{ rows }} AS target{% if locks %} FOR NO KEY UPDATE SKIP LOCKED{% endif %}) TO STDOUT (FORMAT binary)
