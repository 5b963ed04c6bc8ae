SELECT {{ route }},
    ARRAY[{{ values|join(", ") }}]::text[]
FROM (
    SELECT {% if keys.is_empty() %}1{% else %}{{ keys|join(", ") }}{% endif %} FROM {{ rows }} AS arriving
    {% if groups.is_empty() %}LIMIT 1{% else %}GROUP BY {{ groups|join(", ") }}{% endif %}
) AS keys
GROUP BY 1{% for result in results %}, {{ result }}{% endfor %}
{%- if let Some(limit) = limit %} LIMIT {{ limit }}{% endif %}
