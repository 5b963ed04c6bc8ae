{#- The body of `base`: the type of each column of the table `found`, and the types beneath it if that is a domain. -#}
    SELECT a.attnum, a.atttypid, a.atttypmod, a.attnotnull
    FROM found
    JOIN pg_catalog.pg_attribute a ON a.attrelid = found.oid AND a.attnum > 0 AND NOT a.attisdropped
    UNION ALL
    SELECT base.attnum, t.typbasetype, t.typtypmod, base.not_null OR t.typnotnull
    FROM base
    JOIN pg_catalog.pg_type t ON t.oid = base.type AND t.typtype = 'd'
