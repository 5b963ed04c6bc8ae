-- Forgets the runs of table $1, or of all, that are more than $2 seconds old.
DELETE FROM pgwright.{{ log }} WHERE ($1 IS NULL OR table_name = $1) AND extract(epoch FROM now() - finished_at) > $2
