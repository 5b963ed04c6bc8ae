LOCK TABLE {% for table in tables %}{% if only %}ONLY {% endif %}{{ table }}{% if !loop.last %}, {% endif %}{% endfor %} IN {{ mode }} MODE{% if !waits %} NOWAIT{% endif %}
