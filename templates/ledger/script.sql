-- Installs or upgrades pgwright's ledger. It can be run again, and `pgwright migrate` can carry on from it.
DO $pgwright$ BEGIN
EXECUTE {{ lock }};
IF to_regnamespace('pgwright') IS NULL THEN CREATE SCHEMA pgwright; END IF;
CREATE TABLE IF NOT EXISTS pgwright.schema_history (
    version int4 PRIMARY KEY, name varchar(255), applied_on varchar(255), checksum varchar(255));
{% for migration in migrations %}
IF NOT EXISTS (SELECT FROM pgwright.schema_history WHERE version = {{ migration.version() }}) THEN
{{ migration.sql().unwrap_or_default() }}
INSERT INTO pgwright.schema_history VALUES ({{ migration.version() }}, '{{ migration.name() }}',
    to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), '{{ migration.checksum() }}');
END IF;
{% endfor %}
END $pgwright$;
