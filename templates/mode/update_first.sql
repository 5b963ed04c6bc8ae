{#- Whichever side the join streams, the rows then come in the order of the heap or of the key's index.
    ON CONFLICT does not see the rows of an inheriting table, hence ONLY. -#}
WITH written AS (
UPDATE {% if only %}ONLY {% endif %}{{ table }} AS target
SET {% for column in updated %}{{ column }} = source.{{ column }}{% if !loop.last %}, {% endif %}{% endfor %}
FROM (SELECT ctid AS pgwright_tid, * FROM {{ staging }} ORDER BY {{ key|join(", ") }}) AS source
WHERE {{ condition }}
RETURNING source.pgwright_tid, {{ returned|join(", ") }}
), unstaged AS (
DELETE FROM {{ staging }} WHERE ctid = ANY (ARRAY(SELECT pgwright_tid FROM written))
)
{{ tally }}
