DELETE FROM {{ table }}{% if let Some(condition) = condition %} WHERE {{ condition }}{% endif %}
