-- pgwright: {{ title }}
-- One statement, so it happens whole or not at all, inside a transaction or outside one.
{% for warning in warnings %}-- Warning: {{ warning }}
{% endfor -%}
DO {{ quote }}
#variable_conflict use_column
DECLARE
pgwright_result record;
pgwright_rows bigint[];
pgwright_values text[];
pgwright_settings text[] := ARRAY[{% for (name, _) in settings %}current_setting('{{ name }}'){% if !loop.last %}, {% endif %}{% endfor %}];
BEGIN
{% for (name, value) in settings %}SET LOCAL {{ name }} = {{ value }};
{% endfor %}
{%- for step in steps %}
-- {{ step.purpose }}
{% if let Some(refusal) = step.refusal -%}
FOR pgwright_rows, pgwright_values IN
{{ step.sql }}
LOOP
    RAISE EXCEPTION '% = (%), input row %', {{ refusal }},
        array_to_string(pgwright_values, ', ', 'NULL'), array_to_string(pgwright_rows, ' and ');
END LOOP;
{% else if step.returns_rows -%}
FOR pgwright_result IN
{{ step.sql }}
LOOP END LOOP;
{% else -%}
{{ step.sql }};
{% endif -%}
{% endfor %}
{% for (name, _) in settings %}PERFORM set_config('{{ name }}', pgwright_settings[{{ loop.index }}], true);
{% endfor -%}
END
{{ quote }};
