{#- For each of $1 rows, the next number of each sequence. -#}
SELECT string_agg({% for sequence in sequences %}int8send(nextval({{ sequence }})){% if !loop.last %} || {% endif %}{% endfor %}, '')
FROM generate_series(1, $1)
