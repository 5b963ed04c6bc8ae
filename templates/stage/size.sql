-- The pages of the table $1, and its bytes with those of its long values.
SELECT pg_relation_size($1::regclass) / current_setting('block_size')::int, pg_table_size($1::regclass)
