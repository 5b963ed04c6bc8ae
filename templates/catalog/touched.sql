-- Whether this transaction holds a lock on one of the relations $1.
SELECT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation = ANY ($1))
