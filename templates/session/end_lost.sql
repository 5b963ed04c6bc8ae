-- Ends the session of a client that is gone: process $1, which was running at time $2. A process of that number which
-- began later is another. Behind a pooler the process serves others too, so it must also be in transaction $3.
SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
WHERE pid = $1 AND backend_start <= $2 AND usename = current_user AND ($3 IS NULL OR backend_xid = $3::xid8::xid)
