-- Reads the upsert's counters, and clears them for the transaction's next one.
SELECT concat('0', current_setting('pgwright.rows_updated', true))::int8, concat('0', current_setting('pgwright.rows_skipped', true))::int8,
    set_config('pgwright.rows_updated', '', true), set_config('pgwright.rows_skipped', '', true)
