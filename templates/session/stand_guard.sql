-- Ends process {{ pid }} if a COPY of its transaction stalls, and returns when that transaction has ended.
DO $$
DECLARE
    waits_at text;
    waited_at text;
    since timestamptz;
BEGIN
    LOOP
        -- An index build waits for old snapshots, and the process may wait for that build.
        COMMIT;
        BEGIN
            SET LOCAL ROLE NONE;
            SELECT CASE WHEN state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
                        THEN concat_ws(' ', state_change, bytes_processed) END
            INTO waits_at
            FROM pg_catalog.pg_stat_activity LEFT JOIN pg_catalog.pg_stat_progress_copy USING (pid)
            WHERE pid = {{ pid }} AND backend_xid = {{ transaction }}::xid8::xid;
            EXIT WHEN NOT FOUND;
            IF waits_at IS NULL OR waits_at IS DISTINCT FROM waited_at THEN
                waited_at := waits_at;
                since := clock_timestamp();
            ELSIF clock_timestamp() - since > interval '{{ milliseconds }} ms' THEN
                PERFORM pg_terminate_backend({{ pid }});
                EXIT;
            END IF;
            PERFORM pg_sleep(0.1);
        -- The role's statement_timeout cannot be lifted from inside a statement.
        EXCEPTION WHEN query_canceled THEN
        END;
    END LOOP;
END $$
