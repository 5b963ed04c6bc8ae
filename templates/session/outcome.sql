-- How transaction $1 ended, and the server's restart mark, which was $2. Its client is gone, so its session is ended
-- unless the COMMIT may be at work. An id that this server has yet to give out never committed here.
SELECT CASE WHEN $1::xid8 < pg_current_xact_id() THEN pg_xact_status($1::xid8) ELSE 'aborted' END,
       mark,
       (SELECT count(pg_terminate_backend(pid)) FROM pg_catalog.pg_stat_activity
        WHERE mark = $2 AND backend_xid = $1::xid8::xid AND usename = current_user
          AND (state = 'idle in transaction' OR wait_event = 'ClientRead'))
FROM concat(extract(epoch FROM pg_postmaster_start_time()), ' ', extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())) AS mark
