CREATE OR REPLACE VIEW {{ view }}
{%- if !options.is_empty() %} WITH ({% for (name, value) in options %}{{ name }} = {{ value }}{% if !loop.last %}, {% endif %}{% endfor %}){% endif %} AS
{{ query }}
