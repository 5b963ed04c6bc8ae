(SELECT {{ columns|join(", ") }}
{%- if let Some(from) = from %} FROM {{ from }}{% endif %}
{%- if let Some(condition) = condition %} WHERE {{ condition }}{% endif %})
