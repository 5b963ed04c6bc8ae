WITH written AS (
UPDATE {{ table }} AS target
SET {% for column in updated %}{{ column }} = source.{{ column }}{% if !loop.last %}, {% endif %}{% endfor %}
FROM {{ staging }} AS source
WHERE {{ condition }}
RETURNING source.ctid AS pgwright_tid, {{ returned|join(", ") }}
), unstaged AS (
DELETE FROM {{ staging }} WHERE ctid = ANY (ARRAY(SELECT pgwright_tid FROM written))
)
{{ tally }}
