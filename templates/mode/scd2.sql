{%- match part -%}
{%- when Part::FixTime -%}
SELECT set_config('pgwright.valid_at', {{ given_time }}::text, true)

{%- when Part::FindLater -%}
{#- As every refusal does, it gives the numbers of input rows, here none, and then texts. -#}
SELECT ARRAY[]::bigint[], ARRAY[concat_ws(', ', {% for column in key %}target.{{ column }}{% if !loop.last %}, {% endif %}{% endfor %}),
    greatest(target.{{ from }}, target.{{ to }})::text, {{ now_from }}::text]
FROM {{ table }} AS target
WHERE (target.{{ from }} > {{ now_from }} OR target.{{ to }} > {{ now_to }})
  AND ({% if closes_missing %}target.{{ to }} IS NULL OR {% endif %}EXISTS (SELECT FROM {{ input }} AS source WHERE {{ matches }}))
ORDER BY greatest(target.{{ from }}, target.{{ to }}) DESC LIMIT 1

{%- when Part::CloseChanged -%}
UPDATE {{ table }} AS target SET {{ to }} = {{ now_to }}
FROM {{ input }} AS source
WHERE {{ matches }} AND target.{{ to }} IS NULL AND target.{{ from }} < {{ now_from }} AND {{ tracked_differ }}

{%- when Part::CloseMissing -%}
UPDATE {{ table }} AS target SET {{ to }} = {{ now_to }}
WHERE target.{{ to }} IS NULL AND NOT EXISTS (SELECT FROM {{ input }} AS source WHERE {{ matches }})

{%- when Part::UpdateInPlace -%}
UPDATE {{ table }} AS target SET {% for column in values %}{{ column }} = source.{{ column }}{% if !loop.last %}, {% endif %}{% endfor %}
FROM {{ input }} AS source
WHERE {{ matches }} AND target.{{ to }} IS NULL AND {{ any_differ }}

{%- when Part::Open -%}
INSERT INTO {{ table }} AS target ({% for column in stored.iter().chain(carried.iter()) %}{{ column }}, {% endfor %}{{ from }}, {{ to }})
{%- if overriding %} OVERRIDING SYSTEM VALUE{% endif %}
SELECT {% for column in stored %}source.{{ column }}, {% endfor %}{% for column in carried %}target.{{ column }}, {% endfor %}{{ now_from }}, NULL
FROM {{ input }} AS source
{%- if !carried.is_empty() %}
LEFT JOIN (
    SELECT DISTINCT ON ({{ key|join(", ") }}) * FROM {{ table }} WHERE {{ to }} = {{ now_to }}
    ORDER BY {% for column in key %}{{ column }}, {% endfor %}{{ from }} DESC
) AS target ON {{ matches }}
{%- endif %}
WHERE NOT EXISTS (SELECT FROM {{ table }} AS target WHERE {{ matches }} AND target.{{ to }} IS NULL)
ORDER BY source.pgwright_row
{%- endmatch %}
