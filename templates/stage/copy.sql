COPY {{ table }}{% if !columns.is_empty() %} ({{ columns|join(", ") }}){% endif %} FROM STDIN{% if binary %} (FORMAT binary){% endif %}
