-- The size and the estimated rows of each relation in $1, in that order. The statistics counters
-- are asked first, because they know of rows that no ANALYZE has seen.
SELECT coalesce(pg_total_relation_size(c.oid), 0),
       CASE WHEN c.relkind NOT IN ('r', 'm', 'p') THEN NULL
            WHEN pg_relation_size(c.oid) = 0 THEN 0
            WHEN pg_stat_get_live_tuples(c.oid) + pg_stat_get_dead_tuples(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
            WHEN c.reltuples >= 0 THEN c.reltuples::int8 END
FROM unnest($1) WITH ORDINALITY AS wanted (oid, position)
LEFT JOIN pg_catalog.pg_class c ON c.oid = wanted.oid
ORDER BY wanted.position
