//! The changed rows that come back, and the input row that a constraint refuses.

use pgwright::{Action, Bulk, ErrorKind, Mode, Report, Status, col};
use rust_decimal::Decimal;

use crate::harness::{Db, assert_error, load, t};

const TWO: &str =
    "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

/// Each change as `row: old > new`.
fn changes(report: &Report) -> Vec<String> {
    let image = |row: Option<&pgwright::ReturnedRow>| {
        let values = row.into_iter().flat_map(|row| row.values());
        Vec::from_iter(values.map(|(_, value)| value.unwrap_or("NULL"))).join(",")
    };
    let show = |change: &pgwright::Change| {
        let row = change.row().unwrap_or_default();
        format!(
            "{row}: {} > {}",
            image(change.old_row()),
            image(change.new_row())
        )
    };
    report.changes().iter().map(show).collect()
}

#[tokio::test]
async fn each_mode_returns_its_changes_in_the_order_of_the_input() {
    let db = Db::with(TWO).await;
    let merged = ["1:  > 3,c", "2: 1,a > 1,NULL"];
    let cases: [(Mode, &[&str]); 7] = [
        (Mode::upsert(["id"]), &merged),
        (Mode::merge(["id"]), &merged),
        (Mode::sync(["id"]), &["0: 2,b > ", merged[0], merged[1]]),
        (Mode::insert_new(["id"]), &merged[..1]),
        (Mode::delete(["id"]), &["2: 1,a > "]),
        (
            Mode::overwrite_where(col("id").is_in([1, 3])),
            &["0: 1,a > ", merged[0], "2:  > 1,NULL"],
        ),
        (
            Mode::recreate_partition().key(["id"]),
            &["0: 1,a > ", merged[0], "2:  > 1,NULL"],
        ),
    ];
    for (mode, expected) in cases {
        let load = load(mode).dry_run().returning(["id", "v"]);
        assert_eq!(
            changes(&db.write(&load, "id,v\n3,c\n1,\n").await),
            expected,
            "{load:?}"
        );
    }
    let first = load(Mode::sync(["id"])).diff(2);
    assert_eq!(
        changes(&db.write(&first, "id,v\n4,d\n3,c\n1,a\n").await),
        ["0: 2,b > ", "1:  > 4,d"]
    );
}

#[tokio::test]
async fn rows_keep_their_numbers_past_a_trigger_that_drops_some_and_into_new_partitions() {
    let db = Db::with(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, k int, v int) PARTITION BY LIST (k);
         CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.v % 2 = 0 THEN RETURN NULL; END IF; RETURN NEW; END';
         CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION odd()",
    )
    .await;
    let writer = db.writer().await.bulk(Bulk::Always);
    let rows = db.source("SELECT n % 3 AS k, n AS v FROM generate_series(1, 5) AS n");
    let report = writer
        .write(&load(Mode::append()).returning(["id", "v"]), rows)
        .await
        .unwrap();
    assert_eq!(changes(&report), ["1:  > 1,1", "3:  > 3,3", "5:  > 5,5"]);
}

#[tokio::test]
async fn values_are_typed() {
    let db = Db::with(
        "CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN money2 AS numeric(8, 2);
         CREATE TABLE t (id int PRIMARY KEY, mood mood, total money2, tags text[]); INSERT INTO t VALUES (1, 'sad', NULL, '{}')",
    )
    .await;
    let report = db
        .write(
            &load(Mode::upsert(["id"])).diff(9),
            "id,mood,total,tags\n1,glad,1.5,{x}\n",
        )
        .await;
    let [change] = report.changes() else {
        panic!("one change")
    };
    let old = change.old_row().unwrap();
    assert_eq!(change.action(), Action::Update);
    assert_eq!(
        (old.get("mood").unwrap(), change.get("mood").unwrap()),
        ("sad", "glad")
    );
    assert_eq!(old.get::<Option<Decimal>>("total").unwrap(), None);
    assert_eq!(change.get::<Decimal>("total").unwrap().to_string(), "1.50");
    assert_eq!(change.get::<Vec<&str>>("tags").unwrap(), ["x"]);
    assert_error(
        change.get::<i64>("id"),
        ErrorKind::SchemaMismatch,
        &["id is int4", "i64"],
    );
    assert_error(
        old.get::<Decimal>("total"),
        ErrorKind::SchemaMismatch,
        &["NULL"],
    );
    assert_error(old.text("totl"), ErrorKind::InvalidOptions, &["total"]);
}

#[tokio::test]
async fn what_cannot_come_back_is_refused_and_the_ledger_keeps_no_values() {
    let db = Db::with(TWO).await;
    let rows = "id,v\n3,secret\n";
    let append = load(Mode::append());
    let emptying = pgwright::Load::new(t().truncate_table(), Mode::append());
    for (load, says) in [
        (append.clone().returning(["w"]), "id, v"),
        (append.clone().returning(["v"]).diff(1), "--diff"),
        (emptying.diff(1), "overwrite"),
    ] {
        db.refuses(&load, rows, ErrorKind::InvalidOptions, &[says])
            .await;
    }
    db.writer().await.migrate().await.unwrap();
    let once = append.returning(["v"]).run_id("once");
    assert_eq!(changes(&db.write(&once, rows).await), ["1:  > secret"]);
    let again = db.write(&once, rows).await;
    assert_eq!(
        (again.status(), again.changes().len()),
        (Status::AlreadyApplied, 0)
    );
    assert_eq!(
        db.value("SELECT strpos(report::text, 'secret') FROM pgwright.runs")
            .await,
        "0"
    );
}

#[tokio::test]
async fn a_constraint_names_the_row_that_it_refuses() {
    let db = Db::with(
        "CREATE TABLE shops (id int PRIMARY KEY); INSERT INTO shops VALUES (1);
         CREATE TABLE t (id int PRIMARY KEY, shop int REFERENCES shops, v text NOT NULL, n int CHECK (n >= 0),
                         later int REFERENCES shops INITIALLY DEFERRED);
         CREATE UNIQUE INDEX ON t (lower(v)); INSERT INTO t VALUES (1, 1, 'a', 5), (2, 1, 'b', 5)",
    )
    .await;
    let subtract = |mode: Mode| mode.update_set("n", "target.n - source.n");
    let cases = [
        (Mode::append(), "1,1,x,0,", "23505"),
        (Mode::append(), "5,1,A,0,", "23505"),
        (Mode::append(), "5,7,x,0,", "23503"),
        (Mode::append(), "5,1,x,0,7", "23503"),
        (Mode::upsert(["id"]), "5,1,,0,", "23502"),
        (subtract(Mode::upsert(["id"])), "1,1,a,6,", "23514"),
        (subtract(Mode::merge(["id"])), "1,1,a,6,", "23514"),
        (Mode::sync(["id"]), "5,1,x,-1,", "23514"),
    ];
    for bulk in [Bulk::Auto, Bulk::Always] {
        let writer = db.writer().await.bulk(bulk);
        for (mode, bad, code) in &cases {
            let rows = db.source(&format!("id,shop,v,n,later\n9,1,y,0,\n{bad}\n3,1,z,0,\n"));
            let error = assert_error(
                writer.write(&load(mode.clone()), rows).await,
                ErrorKind::Constraint,
                &["line 3"],
            );
            assert_eq!(
                (error.row(), error.sqlstate().unwrap().code()),
                (Some(2), *code),
                "{error}"
            );
        }
    }
    assert_eq!(db.rows("t").await.len(), 2);
}

#[tokio::test]
async fn a_merge_warns_of_a_new_key_that_comes_twice() {
    let db = Db::with("CREATE TABLE t (id int, v text)").await;
    let writer = db.writer().await;
    let merge = load(Mode::merge(["id"]));
    for id in 1..=2 {
        let rows = db.source(&format!("id,v\n{id},x\n1{id},y\n{id},z\n"));
        let report = writer.write(&merge, rows).await.unwrap();
        let [warning] = report.warnings() else {
            panic!("{report:?}")
        };
        assert!(
            warning.contains("line 4 have the same") && warning.contains("--on-duplicate"),
            "{warning}"
        );
    }
}

#[tokio::test]
async fn a_row_that_was_not_written_is_not_blamed_and_no_partition_is_named() {
    let db = Db::with(
        "CREATE TABLE t (id int, k text, e text, PRIMARY KEY (id, k), CONSTRAINT one_each UNIQUE (e, k)) PARTITION BY LIST (k);
         CREATE TABLE t_acme PARTITION OF t FOR VALUES IN ('acme'); INSERT INTO t VALUES (1, 'acme', 'a')",
    )
    .await;
    let upsert = load(Mode::upsert(["id", "k"]));
    let error = db
        .try_write(&upsert, "id,k,e\n3,acme,a\n1,acme,a\n")
        .await
        .unwrap_err();
    assert_eq!(
        error.public_message(),
        r#"row 1 violates the unique constraint "one_each""#
    );
    let error = db
        .try_write(&upsert, "id,k,e\n3,zeta,a\n4,zeta,a\n")
        .await
        .unwrap_err();
    assert_eq!(error.public_message(), "row 2 violates a constraint");

    db.sql(
        "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
         CREATE TABLE line (id int PRIMARY KEY, t int REFERENCES t ON DELETE CASCADE); INSERT INTO line VALUES (2, 1);
         CREATE TABLE shipped (line int REFERENCES line); INSERT INTO shipped VALUES (2)",
    )
    .await;
    let refused = db
        .try_write(&load(Mode::delete(["id"])), "id\n1\n2\n")
        .await;
    assert_eq!(
        assert_error(refused, ErrorKind::Constraint, &["shipped"]).row(),
        None
    );
}
