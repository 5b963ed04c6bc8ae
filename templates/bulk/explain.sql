EXPLAIN {{ statement }}
