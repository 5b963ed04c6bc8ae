{#- lock_timeout counts for each table by itself, so each wait is given what is left of the whole. -#}
DECLARE
    deadline timestamptz := clock_timestamp() + interval '{{ milliseconds }} ms';
    wanted record;
BEGIN
    FOR wanted IN SELECT * FROM ({% include "session/wanted_locks.sql" %}) AS wanted (place, relation, mode, conflicts) ORDER BY place
    LOOP BEGIN
        EXECUTE format('LOCK TABLE {% if only %}ONLY {% endif %}%s IN %s MODE NOWAIT', wanted.relation, wanted.mode);
    EXCEPTION WHEN lock_not_available THEN
        {#- A holder that is waiting for us already would find the deadlock first, and be its victim. #}
        IF EXISTS (SELECT FROM pg_catalog.pg_locks AS held
                   WHERE held.relation = wanted.relation AND held.granted AND held.mode = ANY (wanted.conflicts)
                     AND pg_backend_pid() = ANY (pg_blocking_pids(held.pid))) THEN
            RAISE;
        END IF;
        EXECUTE format('SET LOCAL lock_timeout = %s', greatest(1, ceil(1000 * extract(epoch FROM deadline - clock_timestamp()))));
        EXECUTE format('LOCK TABLE {% if only %}ONLY {% endif %}%s IN %s MODE', wanted.relation, wanted.mode);
    END; END LOOP;
END
