-- The transactions that keep us from our commit gate, and whether one of them waits for us, directly or
-- through others. A writer at a gate is in no lock queue, so it marks the table with an advisory lock of class $1.
WITH RECURSIVE locks AS MATERIALIZED (
    SELECT * FROM pg_catalog.pg_locks WHERE mode <> 'SIReadLock'
), gate (pid, holder, transaction) AS (
    SELECT mark.pid, held.pid, held.virtualtransaction
    FROM locks AS mark
    JOIN locks AS held ON (held.database, held.relation) = (mark.database, mark.objid)
    WHERE mark.locktype = 'advisory' AND mark.classid = $1::oid AND mark.objsubid = 2
      AND held.granted AND held.pid IS DISTINCT FROM mark.pid
), waits (pid, holder) AS (
    SELECT pid, holder FROM gate
    UNION
    SELECT pid, unnest(pg_blocking_pids(pid)) FROM locks WHERE NOT granted
), reached (pid) AS (
    SELECT holder FROM waits WHERE pid = pg_backend_pid()
    UNION
    SELECT holder FROM waits JOIN reached USING (pid)
)
SELECT ARRAY(SELECT DISTINCT transaction FROM gate WHERE pid = pg_backend_pid()),
       EXISTS (SELECT FROM reached WHERE pid = pg_backend_pid())
