-- What version 0.1.0 stored: a ledger with a run and a failed event, and two tables with their layouts.
-- This is pg_dump's output without its comments and settings. Never edit it: add a file for each new format.
CREATE SCHEMA pgwright;
CREATE SCHEMA shop;
CREATE TABLE pgwright.events (
    id bigint NOT NULL,
    subscriber text NOT NULL,
    table_name text NOT NULL,
    partition_values text NOT NULL,
    partition_ends text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    not_before timestamp with time zone,
    last_error text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
ALTER TABLE pgwright.events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgwright.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pgwright.runs (
    id bigint NOT NULL,
    table_name text NOT NULL,
    run_id text,
    finished_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    role_name text DEFAULT CURRENT_USER NOT NULL,
    report json NOT NULL
);
ALTER TABLE pgwright.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgwright.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pgwright.schema_history (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);
CREATE TABLE pgwright.subscriptions (
    table_name text NOT NULL,
    subscriber text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shop.empty (
    id integer,
    a timestamp without time zone,
    b date,
    c date,
    CONSTRAINT pgwright_layout CHECK (('{"format":1,"levels":[{"by":"year","column":"c"},{"by":"day","column":"b"},{"by":"hour","column":"a"},{"by":{"hash":2},"column":"id"}]}'::text <> ''::text))
)
PARTITION BY RANGE (c);
CREATE TABLE shop.orders (
    id bigint,
    region text,
    at timestamp with time zone,
    CONSTRAINT pgwright_layout CHECK (('{"format":1,"levels":[{"by":"list","column":"region"},{"by":"month","column":"at"}]}'::text <> ''::text))
)
PARTITION BY LIST (region);
CREATE TABLE shop.orders_eu (
    id bigint,
    region text,
    at timestamp with time zone,
    CONSTRAINT pgwright_layout CHECK (('{"format":1,"levels":[{"by":"list","column":"region"},{"by":"month","column":"at"}]}'::text <> ''::text))
)
PARTITION BY RANGE (at);
CREATE TABLE shop.orders_eu_2026_01_01 (
    id bigint,
    region text,
    at timestamp with time zone,
    CONSTRAINT pgwright_layout CHECK (('{"format":1,"levels":[{"by":"list","column":"region"},{"by":"month","column":"at"}]}'::text <> ''::text))
);
ALTER TABLE ONLY shop.orders ATTACH PARTITION shop.orders_eu FOR VALUES IN ('eu');
ALTER TABLE ONLY shop.orders_eu ATTACH PARTITION shop.orders_eu_2026_01_01 FOR VALUES FROM ('2026-01-01 00:00:00+00') TO ('2026-02-01 00:00:00+00');
INSERT INTO pgwright.events OVERRIDING SYSTEM VALUE VALUES (1, 'daily', 'shop.orders', '{"region":"eu","at":"2026-01-01T00:00:00Z"}', '{"at":"2026-02-01T00:00:00Z"}', '2026-12-25 18:17:22.093771+00', 1, '2026-12-25 18:17:23.309731+00', 'j.toml, line 3: the query: division by zero');
INSERT INTO pgwright.runs OVERRIDING SYSTEM VALUE VALUES (1, 'shop.orders', 'first', '2026-12-25 18:17:22.152177+00', 'postgres', '{"status":"committed","table":"shop.orders","mode":"append","run_id":"first","seconds":0.056033783,"rows":{"read":1,"inserted":1,"updated":0,"deleted":0,"unchanged":0,"skipped":0},"partitions":[{"values":{"region":"eu","at":"2026-01-01T00:00:00Z"},"created":true}],"warnings":[]}');
INSERT INTO pgwright.schema_history VALUES (1, 'runs', '2026-12-25T18:17:21.998667362Z', '10213603303668848531');
INSERT INTO pgwright.schema_history VALUES (2, 'events', '2026-12-25T18:17:22.002399786Z', '7300582852793429416');
INSERT INTO pgwright.subscriptions VALUES ('shop.orders', 'daily', '2026-12-25 18:17:22.008813+00');
INSERT INTO shop.orders_eu_2026_01_01 VALUES (1, 'eu', '2026-01-05 10:00:00+00');
SELECT pg_catalog.setval('pgwright.events_id_seq', 1, true);
SELECT pg_catalog.setval('pgwright.runs_id_seq', 1, true);
ALTER TABLE ONLY pgwright.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (subscriber, id);
ALTER TABLE ONLY pgwright.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pgwright.runs
    ADD CONSTRAINT runs_table_name_run_id_key UNIQUE (table_name, run_id);
ALTER TABLE ONLY pgwright.schema_history
    ADD CONSTRAINT schema_history_pkey PRIMARY KEY (version);
ALTER TABLE ONLY pgwright.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (table_name, subscriber);
CREATE INDEX events_hashtextextended_idx ON pgwright.events USING btree (hashtextextended((((((subscriber || ' '::text) || table_name) || ' '::text) || partition_values) || partition_ends), (0)::bigint));
GRANT USAGE ON SCHEMA pgwright TO PUBLIC;
GRANT SELECT ON TABLE pgwright.schema_history TO PUBLIC;
GRANT SELECT ON TABLE pgwright.subscriptions TO PUBLIC;
