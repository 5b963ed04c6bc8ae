VALUES {% for lock in locks %}({{ loop.index0 }}, {{ lock.table }}::regclass, '{{ lock.mode }}', '{{ "{" }}{{ lock.mode.conflicts()|join(",") }}}'::text[]){% if !loop.last %},
    {% endif %}{% endfor %}
