-- Drops the tables that jobs have committed for a write which has ended. The write holds the advisory lock in their name.
-- One that it has attached meanwhile has another name by then. One that is in use is left for the next time.
DO $$ DECLARE name text; claim int8; BEGIN
    FOR name, claim IN
        SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname), ('x' || split_part(c.relname, '_', 3))::bit(64)::int8
        FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
        WHERE k.conname = 'pgwright_unattached' AND c.relname ~ '^pgwright_job_[0-9a-f]{16}_[0-9]+$'
          AND NOT c.relispartition AND pg_has_role(c.relowner, 'USAGE')
    LOOP
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(claim);
        BEGIN
            EXECUTE 'DROP TABLE IF EXISTS ' || name;
        EXCEPTION WHEN lock_not_available OR dependent_objects_still_exist OR insufficient_privilege THEN
        END;
    END LOOP;
END $$
