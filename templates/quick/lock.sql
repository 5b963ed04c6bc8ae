-- Shares the table's lock $1, then those of class $2 on its partitions $3, and resets the upsert's counters.
SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('pgwright.updated', '0', true), set_config('pgwright.skipped', '0', true),
    (SELECT count(pg_advisory_xact_lock_shared($2, leaf::int4)) FROM unnest($3) AS leaf WHERE shared IS NOT NULL)
FROM pg_advisory_xact_lock_shared($1) AS shared
