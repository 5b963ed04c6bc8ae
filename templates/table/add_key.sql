ALTER TABLE {{ table }} ADD {% if primary %}PRIMARY KEY{% else %}UNIQUE{% if nulls_match %} NULLS NOT DISTINCT{% endif %}{% endif %} ({{ columns|join(", ") }})
