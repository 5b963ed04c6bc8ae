-- Whether this node is the coordinator, and how Citus spreads relation $1, as JSON.
SELECT json_build_object('coordinator', citus_is_coordinator(), 'distribution', (SELECT json_build_object(
    'column', CASE WHEN partmethod = 'h' THEN column_to_column_name(logicalrelid, partkey) END,
    'local', repmodel <> 't' AND colocationid = 0 AND partmethod = 'n',
    'supported', partmethod = 'h' OR repmodel = 't' OR (colocationid = 0 AND partmethod = 'n'),
    'replicated', EXISTS (SELECT FROM pg_catalog.pg_dist_shard s JOIN pg_catalog.pg_dist_placement USING (shardid)
                          WHERE s.logicalrelid = d.logicalrelid GROUP BY shardid HAVING count(*) > 1),
    'foreign_keys', EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE contype = 'f' AND logicalrelid IN (conrelid, confrelid)),
    'shards', (SELECT count(*) FROM pg_catalog.pg_dist_shard s WHERE s.logicalrelid = d.logicalrelid))
    FROM pg_catalog.pg_dist_partition d WHERE logicalrelid = $1))::text
