-- The tables of subscriber $1.
SELECT ARRAY(SELECT table_name FROM pgwright.subscriptions WHERE subscriber = $1 ORDER BY 1)
