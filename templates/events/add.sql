WITH added AS (
    INSERT INTO pgwright.events (subscriber, table_name, partition_values, partition_ends)
    SELECT subscriber, table_name, written[1], written[2]
    FROM pgwright.subscriptions, (VALUES
        ({{ partitions|join("),\n        (") }})) AS partitions (written)
    WHERE table_name = {{ table }}{% if let Some(subscriber) = subscriber %} AND subscriber = {{ subscriber }}{% endif %}
)
SELECT pg_notify('pgwright', '')
