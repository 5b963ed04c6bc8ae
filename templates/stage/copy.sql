COPY {{ table }} FROM STDIN{% if binary %} (FORMAT binary){% endif %}
