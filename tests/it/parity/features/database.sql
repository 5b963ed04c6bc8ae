-- an event trigger that alters new tables | rules out attach swap
CREATE FUNCTION label() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE made text; BEGIN
    FOR made IN SELECT DISTINCT object_identity FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table' AND schema_name = 'public'
    LOOP EXECUTE format('COMMENT ON TABLE %s IS %L', made, 'made as ' || made); END LOOP;
END $$;
CREATE EVENT TRIGGER label ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION label();

-- an event trigger that notes dropped tables | rules out swap
CREATE TABLE dropped (name text);
CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO dropped SELECT object_name FROM pg_event_trigger_dropped_objects() WHERE object_type = 'table' AND NOT is_temporary;
END $$;
CREATE EVENT TRIGGER note ON sql_drop WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION note();

-- an event trigger on other commands
CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE CAST') EXECUTE FUNCTION refuse();

-- a default tablespace
ALTER DATABASE {database} SET default_tablespace = {tablespace};

-- a default access method
ALTER DATABASE {database} SET default_table_access_method = other_heap;

-- default privileges
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO pg_checkpoint;

-- an event trigger that notes dropped defaults | rules out attach swap
CREATE TABLE dropped_defaults (name text);
CREATE FUNCTION note_default() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO dropped_defaults SELECT object_identity FROM pg_event_trigger_dropped_objects()
    WHERE object_type = 'default value' AND NOT is_temporary;
END $$;
CREATE EVENT TRIGGER note_default ON sql_drop WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION note_default();
