DO $$
DECLARE
    forgotten text;
BEGIN
    FOR forgotten IN
        SELECT name FROM pg_catalog.pg_prepared_statements
        WHERE name ~ '^sqlx_s_' AND NOT from_sql AND prepare_time >= pg_catalog.now()
    LOOP
        EXECUTE pg_catalog.format('DEALLOCATE %I', forgotten);
    END LOOP;
END
$$
