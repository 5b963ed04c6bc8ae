SELECT (SELECT count(*) FROM {{ rows }} AS source), reltuples::int8 FROM pg_catalog.pg_class WHERE oid = {{ leaf }}::oid
