ALTER TABLE {{ table }} {% for (name, ty) in columns %}ALTER COLUMN {{ name }} TYPE {{ ty }}{% if !loop.last %}, {% endif %}{% endfor %}
