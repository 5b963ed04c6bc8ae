{#- Locks the partitions that this transaction has a lock on already, which are those that its predicate has not pruned.
    A role that has rights only on the table must lock them all through it. -#}
DECLARE root regclass := {{ table }}; member regclass; is_lockable boolean; BEGIN
    FOR member, is_lockable IN
        SELECT DISTINCT c.oid, has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(c.relnamespace, 'USAGE')
        FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND c.relkind IN ('r', 'p') AND root IN (SELECT pg_partition_ancestors(c.oid)) ORDER BY c.oid
    LOOP
        IF NOT is_lockable THEN
            EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', root);
            RETURN;
        END IF;
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE ROW EXCLUSIVE MODE', member);
    END LOOP;
END
