-- A transaction keeps its view of the sessions until that is cleared. As a simple query, this also closes the
-- portal of the last statement, for whose snapshot CREATE INDEX CONCURRENTLY would wait.
SELECT pg_stat_clear_snapshot()
