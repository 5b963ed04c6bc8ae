{#- The first three parameters are the check's. -#}
(SELECT {% for column in columns %}unnest(${{ loop.index + 3 }}) AS {{ column }}{% if !loop.last %}, {% endif %}{% endfor %})
