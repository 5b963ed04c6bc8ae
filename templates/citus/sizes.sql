-- The size of each relation in $1 on all nodes, in that order. The coordinator has no estimate of their rows.
SELECT citus_total_relation_size(oid), NULL::int8 FROM unnest($1) WITH ORDINALITY AS wanted (oid, position) ORDER BY position
