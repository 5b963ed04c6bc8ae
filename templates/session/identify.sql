-- The server's version, our transaction's id, a mark that changes when the server restarts or crashes, our process,
-- and the time.
SELECT current_setting('server_version_num')::int4, pg_current_xact_id()::text,
       concat(extract(epoch FROM pg_postmaster_start_time()), ' ', extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())),
       pg_backend_pid(), clock_timestamp()
