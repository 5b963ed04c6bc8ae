-- a CHECK on the parent
ALTER TABLE {parent} ADD CONSTRAINT lucky CHECK (id <> 13);

-- a CHECK that is not valid yet | rules out swap
ALTER TABLE {parent} ADD CONSTRAINT lucky_from_now CHECK (id <> 13) NOT VALID;

-- NOT NULL on the parent | rules out copy
ALTER TABLE {parent} ALTER w SET NOT NULL;

-- a default on the parent alone
ALTER TABLE {parent} ALTER w SET DEFAULT 5;

-- a default on the table alone
ALTER TABLE ONLY t ALTER w SET DEFAULT 6;

-- a parent that generates otherwise | since 17
ALTER TABLE t ADD derived int GENERATED ALWAYS AS (id + 1) STORED;
ALTER TABLE {parent} ALTER derived SET EXPRESSION AS (id + 2);

-- indexes on the parent
CREATE INDEX ON {parent} (lower(v)) WHERE id > 1;
CREATE UNIQUE INDEX ON {parent} (v, k, j) WITH (fillfactor = 70);

-- two indexes that are alike
CREATE INDEX first_of_two ON t (v);
CREATE INDEX second_of_two ON t (v);

-- an index that the partitions lack | rules out swap
CREATE INDEX unfinished ON ONLY {parent} (w);

-- a tablespace on the parent
ALTER TABLE {parent} SET TABLESPACE {tablespace};

-- a tablespace on an index
CREATE INDEX elsewhere ON t (id) TABLESPACE {tablespace};

-- an access method on the table | since 17
ALTER TABLE t SET ACCESS METHOD other_heap;

-- an access method on the parent | since 17
ALTER TABLE {parent} SET ACCESS METHOD other_heap;

-- a trigger on the parent | rules out copy attach swap
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v = upper(NEW.v); RETURN NEW; END';
CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON {parent} FOR EACH ROW EXECUTE FUNCTION shout();

-- a foreign key on the parent | rules out swap
CREATE TABLE ids (id int PRIMARY KEY);
INSERT INTO ids SELECT id FROM generate_series(1, 500) AS id WHERE id <> 13;
ALTER TABLE {parent} ADD FOREIGN KEY (id) REFERENCES ids;

-- constraints that are not enforced or not valid | since 18 | rules out copy swap
ALTER TABLE {parent} ADD CONSTRAINT wished CHECK (id <> 13) NOT ENFORCED;
ALTER TABLE {parent} ADD CONSTRAINT filled NOT NULL w NOT VALID;

-- a CHECK that reads the row's partition | rules out copy attach swap
ALTER TABLE {parent} ADD CONSTRAINT placed CHECK (tableoid::regclass::text NOT LIKE 'pgwright%');

-- a CHECK that reads the table | rules out copy attach swap
CREATE FUNCTION is_early() RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) < 1000 FROM t); END';
ALTER TABLE t ADD CONSTRAINT early CHECK (is_early());

-- a CHECK that calls an immutable function
CREATE FUNCTION is_lucky(id int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN id <> 13; END';
ALTER TABLE t ADD CONSTRAINT lucky_by_function CHECK (is_lucky(id));

-- a unique constraint under which NULLs are equal
ALTER TABLE {parent} ADD CONSTRAINT labelled UNIQUE NULLS NOT DISTINCT (v, w, k, j) INCLUDE (id);
COMMENT ON CONSTRAINT labelled ON {parent} IS 'not handed down';

-- a trigger on UPDATE | rules out swap
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v = NEW.v || ''!''; RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch();

-- a foreign key that is not valid yet | since 18 | rules out attach swap
CREATE TABLE lucky_ids (id int PRIMARY KEY);
INSERT INTO lucky_ids SELECT id FROM generate_series(1, 500) AS id WHERE id <> 13;
ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES lucky_ids NOT VALID;
