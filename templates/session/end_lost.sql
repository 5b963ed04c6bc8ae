-- Ends the session of a client that is gone: process $1, which was running at time $2. A process of that number which
-- began later is another. If a pooler may share it ($3), it must also be in the transaction of that time, whose id is $4.
-- A balancer may have led to another server than the one whose restart mark is $5.
SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
WHERE pid = $1 AND backend_start <= $2 AND usename = current_user AND (NOT $3 OR xact_start <= $2 OR backend_xid = $4::xid8::xid)
  AND starts_with($5, extract(epoch FROM pg_postmaster_start_time()) || ' ')
