COPY {{ table }}{% if !columns.is_empty() %} ({{ columns|join(", ") }}){% endif %} FROM STDIN
{%- if binary || freeze %} ({% if binary %}FORMAT binary{% endif %}{% if binary && freeze %}, {% endif %}{% if freeze %}FREEZE{% endif %}){% endif %}
{%- if let Some(condition) = condition %} WHERE {{ condition }}{% endif %}
