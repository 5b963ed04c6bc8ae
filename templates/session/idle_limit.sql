-- Shortens the time that the client may stay silent. Citus would pass SET LOCAL on to its workers, which idle for longer.
SELECT pg_catalog.set_config('idle_in_transaction_session_timeout', $1, true)
