ALTER SEQUENCE {{ sequence }} AS bigint
