ALTER TABLE {{ parent }} ATTACH PARTITION {{ table }} {% match bound -%}
{% when Bound::List(values) %}FOR VALUES IN ({{ values|join(", ") }})
{%- when Bound::Range(from, to) %}FOR VALUES FROM ({{ from|join(", ") }}) TO ({{ to|join(", ") }})
{%- when Bound::Hash { modulus, remainder } %}FOR VALUES WITH (MODULUS {{ modulus }}, REMAINDER {{ remainder }})
{%- when Bound::Default %}DEFAULT
{%- endmatch %}
