LOCK TABLE {% for table in tables %}{% if only %}ONLY {% endif %}{{ table }}{% if !loop.last %}, {% endif %}{% endfor %} IN {% if readers %}ACCESS{% else %}SHARE ROW{% endif %} EXCLUSIVE MODE
