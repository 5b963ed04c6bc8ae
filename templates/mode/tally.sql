SELECT {{ action }}, {{ table }}, ARRAY[{% for key in keys %}{{ key }}::text{% if !loop.last %}, {% endif %}{% endfor %}]::text[], {{ count }}
{%- if let Some(change) = change %}, {{ change }}{% endif %}
FROM {{ rows }} GROUP BY 1, 2{% for key in keys %}, {{ key }}{% endfor %}{% if change.is_some() %}, 5{% endif %}
