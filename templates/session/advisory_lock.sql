{#- An advisory lock leaves the catalog caches as they were before the wait. Opening any relation refreshes them. -#}
SELECT pg_advisory_xact_lock{% if shared %}_shared{% endif %}({{ key }}), pg_relation_size('pg_catalog.pg_ts_parser')
