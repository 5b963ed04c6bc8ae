{% if is_wanted -%}
CREATE INDEX pgwright_by_partition ON {{ staging }} ({% for key in keys %}({{ key }}){% if !loop.last %}, {% endif %}{% endfor %})
{%- else -%}
DROP INDEX pg_temp.pgwright_by_partition
{%- endif %}
