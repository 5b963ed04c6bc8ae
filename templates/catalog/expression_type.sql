SELECT pg_typeof({{ expression }})::text FROM {{ rows }} AS target
