{#- Postgres evaluates the columns in order, and after the row that they are for. -#}
SELECT opening.*{% for query in queries %},
    cardinality(ARRAY(SELECT step FROM (
{{ query }}
    ) AS step)){% endfor %}
FROM (
{{ opening }}
) AS opening
