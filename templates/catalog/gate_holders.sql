-- The transactions that keep us from our commit gate, and our part in any circle of waits. A writer at a
-- gate is in no lock queue, so it marks the table with an advisory lock of class $1.
WITH RECURSIVE locks AS MATERIALIZED (
    SELECT * FROM pg_catalog.pg_locks WHERE mode <> 'SIReadLock'
), gate (pid, holder, transaction) AS (
    SELECT mark.pid, held.pid, held.virtualtransaction
    FROM locks AS mark
    JOIN locks AS held ON (held.database, held.relation) = (mark.database, mark.objid)
    WHERE mark.locktype = 'advisory' AND mark.classid = $1::oid AND mark.objsubid = 2
      AND held.granted AND held.pid IS DISTINCT FROM mark.pid
), queued (pid, holder) AS (
    SELECT pid, unnest(pg_blocking_pids(pid)) FROM locks WHERE NOT granted
), waits (pid, holder) AS (
    SELECT pid, holder FROM gate UNION TABLE queued
), ahead (pid) AS (
    SELECT holder FROM waits WHERE pid = pg_backend_pid()
    UNION
    SELECT holder FROM waits JOIN ahead USING (pid)
), behind (pid) AS (
    SELECT pid FROM waits WHERE holder = pg_backend_pid()
    UNION
    SELECT waits.pid FROM waits JOIN behind ON behind.pid = waits.holder
), turn (goes_first) AS (
    SELECT min(pid) IS NOT DISTINCT FROM pg_backend_pid()
    FROM gate JOIN ahead USING (pid) JOIN behind USING (pid)
)
-- The one that goes first does not wait for the circle to leave, but still waits for everyone else.
SELECT ARRAY(SELECT DISTINCT transaction FROM gate WHERE pid = pg_backend_pid()
             AND (goes_first AND holder IN (TABLE behind)) IS NOT TRUE) AS holders,
       EXISTS (SELECT FROM queued JOIN ahead USING (pid) WHERE holder = pg_backend_pid()) AS gives_way,
       goes_first
FROM turn
