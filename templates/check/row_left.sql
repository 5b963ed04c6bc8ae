{#- With LIMIT the planner would hope for an early find, and scan the table. -#}
SELECT FROM {{ table }} AS {{ alias }}{% if let Some(condition) = condition %} WHERE {{ condition }}{% endif %} HAVING count(*) > 0
