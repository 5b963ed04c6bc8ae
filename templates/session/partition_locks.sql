SELECT pg_advisory_xact_lock{% if shared %}_shared{% endif %}({{ class }}, leaf::int4)
FROM unnest({{ leaves }}) AS leaf
