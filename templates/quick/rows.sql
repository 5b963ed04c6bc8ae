(SELECT {% for column in columns %}unnest(${{ loop.index }}) AS {{ column }}{% if !loop.last %}, {% endif %}{% endfor %})
