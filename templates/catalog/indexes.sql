-- The valid indexes of table $1: the name, the definition, and the columns if it is a B-tree on columns of all rows.
SELECT c.relname::text, pg_get_indexdef(i.indexrelid),
    CASE WHEN i.indpred IS NULL AND i.indexprs IS NULL AND m.amname = 'btree' THEN ARRAY(
        SELECT a.attname::text
        FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k (attnum, position)
        JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
        ORDER BY k.position) END
FROM pg_catalog.pg_index i
JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
JOIN pg_catalog.pg_am m ON m.oid = c.relam
WHERE i.indrelid = $1 AND i.indisvalid
ORDER BY i.indisprimary DESC, c.relname
