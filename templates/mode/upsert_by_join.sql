{#- The three statements share a snapshot, so each row goes to one of them.
    Whichever side the UPDATE's join streams, its rows come in the order of the heap or of the key's index.
    ON CONFLICT does not see the rows of an inheriting table, hence ONLY. -#}
{% let returned_list = "{}"|format(returned|join(", ")) -%}
WITH updated AS (
UPDATE {% if only %}ONLY {% endif %}{{ table }} AS target
SET {% for column in columns %}{{ column }} = source.{{ column }}{% if !loop.last %}, {% endif %}{% endfor %}
FROM (SELECT ctid AS pgwright_tid, * FROM {{ staging }} ORDER BY {{ order|join(", ") }}) AS source
WHERE {{ differs }}
RETURNING source.pgwright_tid, {{ same_key }} AS pgwright_stays, {{ returned_list }}
), pgwright_new AS (
SELECT ctid AS pgwright_tid, * FROM {{ staging }} AS source WHERE NOT EXISTS {{ matches }}
), inserted AS (
{{ insert }}
RETURNING {{ returned_list }}
), pgwright_rest AS (
SELECT * FROM {{ staging }} WHERE ctid = ANY (CASE
    WHEN (SELECT count(*) FROM updated) + (SELECT count(*) FROM pgwright_new) < {{ rows }}
    THEN ARRAY(SELECT ctid FROM {{ staging }} EXCEPT (SELECT pgwright_tid FROM updated UNION ALL SELECT pgwright_tid FROM pgwright_new)) END)
), written AS (
{{ upsert }}
RETURNING {{ returned_list }}
)
{{ tallies|join("\nUNION ALL\n") }}
