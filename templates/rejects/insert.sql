-- The rows of table $1 and run $2 that are set aside, with the files $3, lines $4, texts $5 and reasons $6.
INSERT INTO {{ table }} ({{ columns|join(", ") }})
SELECT {% for column in columns %}{{ column }}{% if !loop.last %}, {% endif %}{% endfor %}
FROM (SELECT now(), $1, $2) AS run (rejected_at, table_name, run_id), unnest($3, $4, $5, $6) AS bad (file, line, raw, reason)
