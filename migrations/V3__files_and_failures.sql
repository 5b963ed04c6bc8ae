CREATE TABLE pgwright.files (
    table_name text,
    path text,
    bytes bigint NOT NULL,
    -- SHA-256, in hexadecimal.
    checksum text NOT NULL,
    -- What the file system said of the file. While that is the same, the file is not read again.
    stamp text NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (table_name, path)
);

-- Apart from the runs, so that a failure uses up no run id, and an older version never meets one.
CREATE TABLE pgwright.failures (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    table_name text NOT NULL,
    run_id text,
    finished_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    role_name text NOT NULL DEFAULT current_user,
    report json NOT NULL
);

-- Whoever may record or read runs may do the same with failures.
DO $grants$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM pg_catalog.pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = 'pgwright.runs'::regclass AND privilege_type IN ('SELECT', 'INSERT', 'DELETE')
    LOOP
        EXECUTE format('GRANT %s ON pgwright.failures TO %s', granted.privilege_type, granted.grantee);
    END LOOP;
END
$grants$;
