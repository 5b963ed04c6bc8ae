SELECT FROM {{ from|join(", ") }}
{% if condition %}WHERE {{ expression }} {% else %}WHERE {{ expression }} IS NULL {% endif %}
{#- A subquery without brackets of its own parses in parentheses, but not in an array. -#}
AND ARRAY[{{ bare }}] IS NULL LIMIT 0
