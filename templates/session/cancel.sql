-- Stops the statement of a session, which is named as in end_lost.sql.
SELECT pg_cancel_backend(pid) FROM pg_catalog.pg_stat_activity
WHERE pid = $1 AND backend_start <= $2 AND usename = current_user AND (NOT $3 OR xact_start <= $2 OR backend_xid = $4::xid8::xid)
  AND starts_with($5, extract(epoch FROM pg_postmaster_start_time()) || ' ')
