(SELECT {% for column in columns %}unnest(${{ loop.index + 1 }}) AS {{ column }}{% if !loop.last %}, {% endif %}{% endfor %})
