SELECT pgwright_clause, source.pgwright_row, target.pgwright_table, target.pgwright_tid, target.pgwright_xmin
{%- for value in values %},
    {{ value }}
{%- endfor %}
FROM {{ staging }} AS source
{{ join }} JOIN {{ target }} AS target
ON {{ on }}
CROSS JOIN LATERAL (SELECT {{ choice }} AS pgwright_clause) AS choice
WHERE {{ keep }}
