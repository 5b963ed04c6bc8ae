{% for (name, value) in settings %}SET LOCAL {{ name }} = {{ value }}{% if !loop.last %};
{% endif %}{% endfor %}
