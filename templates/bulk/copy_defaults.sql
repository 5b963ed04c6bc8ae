DECLARE model regclass := {{ model }}; target regclass := {{ table }}; statement text; BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE %s ALTER %I %s', target, attname, coalesce('SET DEFAULT ' || wanted, 'DROP DEFAULT'))
        FROM (SELECT attname, min(pg_get_expr(adbin, adrelid)) FILTER (WHERE attrelid = model) AS wanted,
                     min(pg_get_expr(adbin, adrelid)) FILTER (WHERE attrelid = target) AS present
              FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attrelid IN (model, target) AND attgenerated = ''
              GROUP BY attname) AS defaults
        WHERE wanted IS DISTINCT FROM present
    LOOP EXECUTE statement; END LOOP;
END
