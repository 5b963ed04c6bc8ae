-- COMMIT alone would report success for a transaction that has failed.
SELECT; COMMIT
