SELECT ARRAY[min(pgwright_row), max(pgwright_row)] FROM {{ rows }} AS source
WHERE pgwright_row IN (SELECT pgwright_row FROM {{ changes }} WHERE pgwright_tid IS NULL)
{%- if !nulls_match %}{% for column in key %} AND {{ column }} IS NOT NULL{% endfor %}{% endif %}
GROUP BY {{ key|join(", ") }} HAVING count(*) > 1
ORDER BY 1 LIMIT 1
