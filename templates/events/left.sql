-- A table other than $2 for which subscriber $1 has events.
SELECT table_name FROM pgwright.events WHERE subscriber = $1 AND table_name <> ALL ($2) LIMIT 1
