-- Makes the demo's schema, or clears the last tour's tables from it. The comment tells that schema from
-- a user's own of the same name, and without CASCADE the drop takes nothing else with it.
DO $$
DECLARE
    mark CONSTANT text := 'Made by pgwright demo, which replaces its own tables on every run';
    existing CONSTANT oid := to_regnamespace('pgwright_demo');
BEGIN
    IF existing IS NULL THEN
        CREATE SCHEMA pgwright_demo;
        EXECUTE format('COMMENT ON SCHEMA pgwright_demo IS %L', mark);
    ELSIF obj_description(existing, 'pg_namespace') IS DISTINCT FROM mark THEN
        RAISE 'the schema pgwright_demo was not made by the demo'
            USING ERRCODE = 'duplicate_schema';
    END IF;
    DROP VIEW IF EXISTS pgwright_demo.revenue;
    DROP TABLE IF EXISTS pgwright_demo.orders, pgwright_demo.raw_orders, pgwright_demo.clean_orders, pgwright_demo.daily,
        pgwright_demo.bad_orders, pgwright_demo.customers;
END
$$
