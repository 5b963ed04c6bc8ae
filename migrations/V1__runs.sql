-- Any role may see which version is installed.
GRANT USAGE ON SCHEMA pgwright TO PUBLIC;
GRANT SELECT ON pgwright.schema_history TO PUBLIC;

CREATE TABLE pgwright.runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    table_name text NOT NULL,
    run_id text,
    finished_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    role_name text NOT NULL DEFAULT current_user,
    -- Not jsonb, which would reorder a partition's levels.
    report json NOT NULL,
    UNIQUE (table_name, run_id)
);
