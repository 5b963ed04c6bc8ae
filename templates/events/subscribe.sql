-- Makes the tables $2 those of subscriber $1, and drops its events for any other. Counts the tables that it leaves.
WITH joined AS (
    INSERT INTO pgwright.subscriptions (table_name, subscriber) SELECT unnest($2), $1 ON CONFLICT DO NOTHING
), dropped AS (
    DELETE FROM pgwright.events WHERE subscriber = $1 AND table_name <> ALL ($2)
)
DELETE FROM pgwright.subscriptions WHERE subscriber = $1 AND table_name <> ALL ($2)
