{#- The transactions that keep us from locking these tables, and our part in any circle of waits. A write that
    waits at its commit gate is in no lock queue, so it marks the table with an advisory lock of the gate's class. -#}
WITH RECURSIVE locks AS MATERIALIZED (
    SELECT * FROM pg_catalog.pg_locks WHERE mode <> 'SIReadLock'
), wanted AS (
    SELECT * FROM ({% include "session/wanted_locks.sql" %}) AS wanted (place, relation, wanted_mode, conflicts)
), on_tables AS (
    SELECT * FROM locks
    WHERE locktype = 'relation' AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
), in_the_way AS (
    SELECT place, pid, virtualtransaction FROM wanted JOIN on_tables ON on_tables.relation = wanted.relation
    WHERE granted AND pid IS DISTINCT FROM pg_backend_pid() AND mode = ANY (conflicts)
), marks AS (
    SELECT * FROM locks WHERE locktype = 'advisory' AND classid = {{ class }} AND objsubid = 2
), unqueued (pid, holder, transaction) AS (
    SELECT pg_backend_pid(), pid, virtualtransaction FROM in_the_way
    UNION ALL
    SELECT marks.pid, held.pid, held.virtualtransaction
    FROM marks JOIN locks AS held ON (held.database, held.relation) = (marks.database, marks.objid)
    WHERE marks.pid <> pg_backend_pid() AND held.granted AND held.pid IS DISTINCT FROM marks.pid
), queued (pid, holder) AS (
    SELECT pid, unnest(pg_blocking_pids(pid)) FROM locks WHERE NOT granted
), waits (pid, holder) AS (
    SELECT pid, holder FROM unqueued UNION TABLE queued
), ahead (pid) AS (
    SELECT holder FROM waits WHERE pid = pg_backend_pid()
    UNION
    SELECT holder FROM waits JOIN ahead USING (pid)
), behind (pid) AS (
    SELECT pid FROM waits WHERE holder = pg_backend_pid()
    UNION
    SELECT waits.pid FROM waits JOIN behind ON behind.pid = waits.holder
{#- Without a mark of our own, the others in the circle cannot see it. #}
), turn (goes_first) AS (
    SELECT coalesce(min(pid) = pg_backend_pid() OR (bool_or(pid = pg_backend_pid()) AND NOT {{ is_marked }}), false)
    FROM unqueued JOIN ahead USING (pid) JOIN behind USING (pid)
), stuck (pid) AS (
    SELECT pid FROM queued JOIN ahead USING (pid) WHERE holder = pg_backend_pid()
), pgwright (pid) AS (
    SELECT pid FROM marks
    UNION
    SELECT theirs.pid FROM locks AS theirs JOIN locks AS ours USING (locktype, database, classid, objid, objsubid)
    WHERE locktype = 'advisory' AND ours.pid = pg_backend_pid()
)
{#- The one that goes first does not wait for the circle to leave, but still waits for everyone else. #}
SELECT ARRAY(SELECT DISTINCT transaction FROM unqueued WHERE pid = pg_backend_pid()
             AND (goes_first AND holder IN (TABLE behind)) IS NOT TRUE) AS transactions,
       goes_first,
       EXISTS (TABLE stuck) AS waits_for_us,
       EXISTS (TABLE stuck EXCEPT TABLE pgwright) AS is_another_program,
       EXISTS (SELECT FROM on_tables JOIN queued USING (pid) JOIN wanted ON wanted.relation = on_tables.relation OR EXISTS (
                   SELECT FROM pg_catalog.pg_constraint
                   WHERE contype = 'f' AND ARRAY[conrelid, confrelid] @> ARRAY[wanted.relation::oid, on_tables.relation])
               WHERE NOT granted AND holder = pg_backend_pid() AND mode IN ('RowShareLock', 'RowExclusiveLock')) AS writers_wait,
       ARRAY(SELECT DISTINCT place FROM in_the_way ORDER BY place) AS contested,
       (SELECT setting::int8 FROM pg_catalog.pg_settings WHERE name = 'deadlock_timeout') AS deadlock_timeout,
       {#- Every role can see that autovacuum has no user. #}
       EXISTS (SELECT FROM in_the_way JOIN pg_catalog.pg_stat_activity USING (pid) WHERE usesysid IS NULL) AS include_autovacuum
FROM turn
