-- Stops the statement of process $1, if it is still in transaction $2.
SELECT pg_cancel_backend(pid) FROM pg_catalog.pg_stat_activity WHERE pid = $1 AND backend_xid = $2::xid8::xid
