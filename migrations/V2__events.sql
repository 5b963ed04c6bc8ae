CREATE TABLE pgwright.subscriptions (
    table_name text,
    subscriber text,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (table_name, subscriber)
);

-- Every writer has to know whether its table has subscribers.
GRANT SELECT ON pgwright.subscriptions TO PUBLIC;

CREATE TABLE pgwright.events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    subscriber text NOT NULL,
    table_name text NOT NULL,
    -- JSON objects: the partition's values, and the upper bounds of its ranges.
    partition_values text NOT NULL,
    partition_ends text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    not_before timestamptz,
    last_error text,
    PRIMARY KEY (subscriber, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE INDEX ON pgwright.events (hashtextextended(subscriber || ' ' || table_name || ' ' || partition_values || partition_ends, 0));
