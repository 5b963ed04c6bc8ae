{#- Each part names the one that must come before it: the settings, the table's lock, then those on its partitions $1. -#}
SELECT pg_current_xact_id()::text,
    (SELECT count(pg_advisory_xact_lock_shared({{ class }}, leaf::int4)) FROM unnest($1) AS leaf WHERE shared IS NOT NULL)
FROM concat({% for (name, value) in settings %}set_config('{{ name }}', {{ value }}, true){% if !loop.last %}, {% endif %}{% endfor %}) AS settings,
    pg_advisory_xact_lock_shared(CASE WHEN settings IS NOT NULL THEN {{ key }} END) AS shared
