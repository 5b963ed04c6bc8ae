//! Merges whose deletes make a foreign key or a trigger change other rows of the same table.

use pgwright::{ErrorKind, Load, Mode};

use crate::harness::{Db, assert_error, counts, load};

/// A sync with staged rows, its repeat, and one that returns rows.
fn syncs() -> [Load; 3] {
    let sync = load(Mode::sync(["id"]));
    [sync.clone(), sync.clone(), sync.returning(["id"])]
}

/// Each kind of sync takes the `table` from the `old` rows to the `expected` ones.
async fn assert_syncs(table: &str, old: &str, input: &str, expected: [&str; 2]) {
    let db = Db::with(table).await;
    let writer = db.writer().await;
    for load in &syncs() {
        db.sql(&format!("DELETE FROM t; INSERT INTO t VALUES {old}"))
            .await;
        writer.write(load, db.source(input)).await.unwrap();
        assert_eq!(db.rows("t").await, expected);
    }
}

#[tokio::test]
async fn a_cascade_within_the_table_spares_the_new_rows() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, parent text REFERENCES t (code) ON DELETE CASCADE)";
    let input = "id,code,parent\n2,a,\n3,b,a\n";
    assert_syncs(table, "(1, 'a', NULL)", input, ["(2,a,)", "(3,b,a)"]).await;
}

#[tokio::test]
async fn a_row_moves_to_another_parent_as_its_old_one_is_deleted() {
    for action in ["SET NULL", "CASCADE", "NO ACTION"] {
        let db = Db::with(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE {action}, code text UNIQUE, v text)"
        ))
        .await;
        let writer = db.writer().await;
        let reset = "DELETE FROM t; INSERT INTO t VALUES (1, NULL, 'a', 'old'), (2, 1, 'b', 'old')";
        // The new parent takes the old one's code, and so must come after that has gone.
        let input = "id,parent,code,v\n2,3,b,new\n3,,a,new\n";
        let expected = ["(2,3,b,new)", "(3,,a,new)"];
        for load in &syncs() {
            db.sql(reset).await;
            let report = writer.write(load, db.source(input)).await.unwrap();
            assert_eq!(db.rows("t").await, expected, "{action}");
            assert_eq!(counts(&report), (1, 1, 1));
        }
        db.sql(reset).await;
        let script = writer.script(&syncs()[0], db.source(input)).await.unwrap();
        db.sql(&script).await;
        assert_eq!(db.rows("t").await, expected, "{action}");
    }
}

#[tokio::test]
async fn a_cascade_by_a_generated_column_spares_the_new_rows() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, name text, slug text GENERATED ALWAYS AS (lower(name)) STORED UNIQUE,
                                 parent text REFERENCES t (slug) ON DELETE CASCADE)";
    let input = "id,name,parent\n2,A,\n3,B,a\n";
    assert_syncs(table, "(1, 'A')", input, ["(2,A,a,)", "(3,B,b,a)"]).await;
}

/// A table whose trigger runs `body` for each deleted row.
fn with_trigger(body: &str) -> String {
    format!(
        "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, parent text);
         CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body}; RETURN NULL; END';
         CREATE TRIGGER tidy AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION tidy()"
    )
}

#[tokio::test]
async fn a_trigger_on_the_deleted_rows_spares_the_new_ones() {
    let table = with_trigger("DELETE FROM t WHERE parent = OLD.code");
    let input = "id,code,parent\n2,a,\n3,b,a\n";
    assert_syncs(&table, "(1, 'a')", input, ["(2,a,)", "(3,b,a)"]).await;
}

#[tokio::test]
async fn an_update_that_would_be_lost_fails_the_write() {
    let tables = [
        "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, parent text REFERENCES t (code) ON DELETE SET NULL)",
        &with_trigger("UPDATE t SET parent = NULL WHERE parent = OLD.code"),
    ];
    for table in tables {
        let db = Db::with(table).await;
        db.sql("INSERT INTO t VALUES (1, 'a', NULL), (2, 'b', 'a'), (3, 'c', NULL)")
            .await;
        let writer = db.writer().await;
        let input = "id,code,parent\n2,b,c\n3,c,\n";
        for load in &syncs() {
            let result = writer.write(load, db.source(input)).await;
            assert_error(
                result,
                ErrorKind::UnsupportedTarget,
                &["foreign key", "two writes"],
            );
            assert_eq!(db.rows("t").await, ["(1,a,)", "(2,b,a)", "(3,c,)"]);
        }
        db.write(&load(Mode::upsert(["id"])), input).await;
        db.write(&syncs()[0], input).await;
        assert_eq!(db.rows("t").await, ["(2,b,c)", "(3,c,)"]);
    }
}

#[tokio::test]
async fn an_update_that_a_trigger_drops_is_not_taken_for_a_lost_one() {
    let db = Db::with(&with_trigger("NULL")).await;
    db.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER refuse BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION refuse()",
    )
    .await;
    let writer = db.writer().await;
    for load in &syncs() {
        db.sql("TRUNCATE t; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
            .await;
        let report = writer
            .write(load, db.source("id,code,parent\n2,c,\n"))
            .await;
        assert_eq!(counts(&report.unwrap()), (0, 0, 1));
    }
}
