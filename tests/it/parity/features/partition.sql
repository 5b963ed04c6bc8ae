-- a unique index, a CHECK and a default of its own
CREATE UNIQUE INDEX own_values ON {leaf} (v);
ALTER TABLE {leaf} ADD CONSTRAINT own_check CHECK (id <> 13), ALTER w SET DEFAULT 8;

-- an exclusion constraint | rules out swap
ALTER TABLE {leaf} ADD EXCLUDE (v WITH =);

-- columns in another order
ALTER TABLE {parent} DETACH PARTITION {leaf};
ALTER TABLE {leaf} DROP v, ADD v text;
UPDATE {leaf} SET v = 'moved' || id;
ALTER TABLE {parent} ATTACH PARTITION {leaf} {bound};

-- an owner, grants, options and comments
ALTER TABLE {leaf} OWNER TO pg_checkpoint, SET (fillfactor = 50);
GRANT SELECT ON {leaf} TO PUBLIC;
COMMENT ON TABLE {leaf} IS 'kept';
COMMENT ON COLUMN {leaf}.id IS 'kept too';

-- a tablespace and an access method
ALTER TABLE {leaf} SET TABLESPACE {tablespace};
ALTER TABLE {leaf} SET ACCESS METHOD other_heap;
CREATE INDEX own_place ON {leaf} (w) TABLESPACE {tablespace};

-- no log | rules out swap
ALTER TABLE {leaf} SET UNLOGGED;

-- a statistics object | rules out swap
CREATE STATISTICS own_statistics ON id, w FROM {leaf};

-- a view on it | rules out swap
CREATE VIEW peek AS SELECT id FROM {leaf};

-- a column of its row type | rules out swap
CREATE TABLE snapshots (taken {leaf}[]);

-- a function that takes its rows | rules out swap
CREATE FUNCTION describe({leaf}) RETURNS text LANGUAGE sql AS 'SELECT ''a row''';

-- a sequence that it owns | rules out swap
CREATE SEQUENCE owned OWNED BY {leaf}.id;

-- a generated column with its own expression | since 17
ALTER TABLE t ADD own int GENERATED ALWAYS AS (id + 1) STORED;
ALTER TABLE {leaf} ALTER own SET EXPRESSION AS (id + 3);

-- NOT NULL and storage of its own
ALTER TABLE {leaf} ALTER v SET NOT NULL, ALTER v SET STORAGE MAIN;
ALTER TABLE {leaf} ADD CONSTRAINT explained CHECK (id > 0);
COMMENT ON CONSTRAINT explained ON {leaf} IS 'ids start at 1';

-- its own index for one of the table's
CREATE INDEX by_hand ON {leaf} (v DESC) WITH (fillfactor = 60);
CREATE INDEX of_all ON t (v DESC);

-- a replica identity and a statistics target | rules out swap
ALTER TABLE {leaf} REPLICA IDENTITY FULL, ALTER v SET STATISTICS 10;

-- a deferrable constraint | rules out copy attach swap
ALTER TABLE {leaf} ADD UNIQUE (v) DEFERRABLE INITIALLY DEFERRED;
