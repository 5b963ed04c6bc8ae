SELECT pg_advisory_xact_lock{% if shared %}_shared{% endif %}({{ key }}),
       pg_relation_size('pg_catalog.pg_ts_parser') -- opening a relation refreshes the catalog caches after the wait
