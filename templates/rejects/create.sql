CREATE TABLE {{ table }} (
    rejected_at timestamptz NOT NULL DEFAULT now(),
    table_name text NOT NULL,
    run_id text,
    file text,
    line bigint NOT NULL,
    raw text,
    reason text NOT NULL
)
