-- The server's version, our transaction's id, a mark that changes when the server restarts or crashes, our process,
-- the time, and the user's own limit on idling in a transaction. A standby gives out no ids.
--
-- It also has the server end the transaction of a client that is gone: one that says nothing for $1 milliseconds, whose
-- host stops answering, or, if $2, whose socket closes during a statement. A stricter setting of the user's stands.
SELECT current_setting('server_version_num')::int4, CASE WHEN NOT pg_is_in_recovery() THEN pg_current_xact_id()::text END,
       concat(extract(epoch FROM pg_postmaster_start_time()), ' ', extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())),
       pg_backend_pid(), clock_timestamp(), idle,
       set_config('idle_in_transaction_session_timeout', least(idle, $1)::text, true),
       set_config('tcp_keepalives_idle', least(nullif(current_setting('tcp_keepalives_idle')::int4, 0), 10)::text, true),
       set_config('tcp_keepalives_interval', least(nullif(current_setting('tcp_keepalives_interval')::int4, 0), 2)::text, true),
       set_config('tcp_keepalives_count', least(nullif(current_setting('tcp_keepalives_count')::int4, 0), 5)::text, true),
       CASE WHEN $2 THEN set_config('client_connection_check_interval', least(checks, 1000)::text, true) END
FROM nullif((extract(epoch FROM current_setting('idle_in_transaction_session_timeout')::interval) * 1000)::int4, 0) AS idle,
     nullif((extract(epoch FROM current_setting('client_connection_check_interval')::interval) * 1000)::int4, 0) AS checks
