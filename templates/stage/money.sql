SELECT 1.5::pg_catalog.money::text
