-- What lasts from case to case. Each case has the schema `public` to itself.
CREATE SCHEMA kit;
CREATE EXTENSION citext SCHEMA kit;
CREATE COLLATION kit.caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;

CREATE FUNCTION kit.attempt(statements text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statements;
    PERFORM restart_sequences();
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;

CREATE FUNCTION kit.rows_of(relation regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT concat(r, '' x'', count(*)) FROM (SELECT r::text FROM ONLY %s r) AS rows (r) GROUP BY r', relation);
END $$;

CREATE FUNCTION kit.restart_sequences() RETURNS bigint LANGUAGE sql AS $$
    SELECT count(setval(oid, 1000)) FROM pg_class WHERE relkind = 'S'
$$;

SET search_path = public, kit;
SET allow_in_place_tablespaces = on;
SET client_min_messages = warning;
SET jit = off;
