{#- A subquery without brackets of its own parses in parentheses, but not in an array. -#}
SELECT ARRAY[{{ bare }}] IS NULL FROM {{ from|join(", ") }}
WHERE {{ expression }}{% if !condition %} IS NULL{% endif %} LIMIT 0
