SELECT count(*) FROM {{ table }}{% if let Some(condition) = condition %} WHERE {{ condition }}{% endif %}
