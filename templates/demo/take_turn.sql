-- Two tours at once would write to the same table. The lock lasts until the transaction ends.
SELECT pg_advisory_xact_lock(hashtextextended('pgwright demo', 0))
