-- For each node: its address, whether it answered, and its error or the transactions that Citus has prepared there.
SELECT nodename || ':' || nodeport, success, result FROM run_command_on_workers($$
    SELECT coalesce(string_agg(gid, ' '), '') FROM pg_prepared_xacts WHERE gid ~ '^citus_' AND database = current_database()$$)
UNION ALL
SELECT 'the coordinator', true, gid FROM pg_catalog.pg_prepared_xacts WHERE gid ~ '^citus_' AND database = current_database()
