-- What a session is doing, which is named as in end_lost.sql: NULL while it works, and otherwise a text that changes
-- when it hears from its client. There is no row if it is gone.
SELECT CASE WHEN wait_event IN ('ClientRead', 'ClientWrite') THEN concat_ws(' ', wait_event, state_change, bytes_processed) END
FROM pg_catalog.pg_stat_activity LEFT JOIN pg_catalog.pg_stat_progress_copy USING (pid)
WHERE pid = $1 AND (backend_start <= $2) IS NOT FALSE AND (NOT $3 OR (xact_start <= $2) IS NOT FALSE OR backend_xid = $4::xid8::xid)
  AND starts_with($5, extract(epoch FROM pg_postmaster_start_time()) || ' ')
UNION ALL
-- A server that was running then under another restart mark is another server, which a balancer has led to.
SELECT NULL WHERE pg_postmaster_start_time() <= $2 AND NOT starts_with($5, extract(epoch FROM pg_postmaster_start_time()) || ' ')
