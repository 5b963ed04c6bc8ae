SELECT {{ action }}, {{ table }}, ARRAY[{% for key in keys %}{{ key }}::text{% if !loop.last %}, {% endif %}{% endfor %}]::text[], {{ count }}
FROM {{ rows }} GROUP BY 1, 2{% for key in keys %}, {{ key }}{% endfor %}
