-- The runs of table $1, or of all: the first $3 after the id $2.
SELECT report::text, finished_at, id FROM pgwright.runs
WHERE ($1 IS NULL OR table_name = $1) AND id > $2 ORDER BY id LIMIT $3
