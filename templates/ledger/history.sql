-- The runs of table $1, or of all.
SELECT report::text, finished_at FROM pgwright.runs WHERE $1 IS NULL OR table_name = $1 ORDER BY id
