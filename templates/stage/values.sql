INSERT INTO {{ staging }} VALUES
{%- for row in rows %}
    ({{ row|join(", ") }}){% if !loop.last %},{% endif %}
{%- endfor %}
