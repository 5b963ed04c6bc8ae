//! Creating a table, and the schema rule after that.

use pgwright::{ErrorKind, Load, Mode, NullKeys, Target};

use crate::harness::{Db, counts, load, t, written};

const ORDER: &str = "SELECT 1::bigint AS id, 9.5::numeric(12,2) AS amount, date '2026-01-01' AS dt";

fn append(target: Target) -> Load {
    Load::new(target, Mode::append())
}

#[tokio::test]
async fn the_first_run_creates_the_schema_and_the_table() {
    let db = Db::new().await;
    let orders = Target::new("Shop.Orders").unwrap();
    db.refuses(
        &append(orders.clone().no_create()),
        ORDER,
        ErrorKind::UnsupportedTarget,
        &["--no-create"],
    )
    .await;
    let report = db.write(&append(orders), ORDER).await;
    assert_eq!(
        (report.table(), written(&report)),
        ("shop.orders", vec!["+".into()])
    );
    assert_eq!(
        db.columns("shop.orders").await,
        "id bigint, amount numeric(12,2), dt date"
    );
}

#[tokio::test]
async fn a_keyed_mode_indexes_its_new_table() {
    let cases = [
        (t(), Mode::upsert(["id"]), "primary"),
        (
            t(),
            Mode::upsert(["id"]).null_keys(NullKeys::Distinct),
            "unique",
        ),
        (t(), Mode::sync(["id"]), "primary"),
        (t().partition_by(["dt"]), Mode::sync(["id"]), "plain"),
        (t(), Mode::merge(["id"]), "plain"),
        (
            t().columns("id int PRIMARY KEY"),
            Mode::upsert(pgwright::PRIMARY_KEY),
            "primary",
        ),
        (t(), Mode::overwrite(), ""),
    ];
    let db = Db::new().await;
    for (target, mode, expected) in cases {
        db.write(&Load::new(target.recreate_table(), mode), ORDER)
            .await;
        let index =
            "CASE WHEN indisprimary THEN 'primary' WHEN indisunique THEN 'unique' ELSE 'plain' END";
        assert_eq!(
            db.value(&format!(
                "SELECT string_agg({index}, ' ') FROM pg_index WHERE indrelid = 't'::regclass"
            ))
            .await,
            expected
        );
    }
    let widened = Load::new(
        t().recreate_table().partition_by(["dt"]),
        Mode::upsert(["id"]),
    );
    db.refuses(
        &widened,
        ORDER,
        ErrorKind::UnsupportedTarget,
        &["dt", "merge"],
    )
    .await;
}

#[tokio::test]
async fn every_difference_is_listed_with_its_flag() {
    let db = Db::new().await;
    db.write(&append(t()), ORDER).await;
    let changed = "SELECT 1 AS id, 9.5::numeric(14,3) AS amount, true AS extra";
    let words = [
        "integer",
        "bigint",
        "numeric(14,3)",
        "--cast",
        "extra",
        "--add-columns",
        "dt",
        "--allow-missing-columns",
    ];
    db.refuses(
        &load(Mode::overwrite()),
        changed,
        ErrorKind::SchemaMismatch,
        &words,
    )
    .await;
    db.write(
        &append(t().cast().add_columns().allow_missing_columns()),
        changed,
    )
    .await;
    assert_eq!(db.rows("t").await, ["(1,9.50,,t)", "(1,9.50,2026-01-01,)"]);
}

#[tokio::test]
async fn a_source_is_held_only_to_what_it_says() {
    let db = Db::with("CREATE DOMAIN score AS int CHECK (VALUE > 0); CREATE TABLE t (s varchar(3) NOT NULL, n numeric(5,2), d score)").await;
    db.write(&append(t()), "SELECT 1 AS d, 1.005 AS n, 'abc' AS s")
        .await;
    assert_eq!(db.rows("t").await, ["(abc,1.01,1)"]);
    db.refuses(
        &append(t()),
        "SELECT 1 AS d, 1.0 AS n, 'abcd' AS s",
        ErrorKind::InvalidInput,
        &["row 1", "\"s\"", "abcd", "too long"],
    )
    .await;
    db.refuses(
        &append(t().cast()),
        "SELECT now() AS d, 1.0 AS n, 'a' AS s",
        ErrorKind::SchemaMismatch,
        &["\"d\"", "cast"],
    )
    .await;
}

#[tokio::test]
async fn columns_define_a_new_table_and_must_agree_with_an_old_one() {
    let db = Db::new().await;
    let defined = t().columns("zip text NOT NULL, id serial, price numeric(6,2), twice int GENERATED ALWAYS AS (n * 2) STORED, CHECK (n > 0)");
    for _ in 0..2 {
        db.write(&append(defined.clone()), "n,zip,price\n1,123,2\n")
            .await;
    }
    assert_eq!(
        db.columns("t").await,
        "n bigint, zip text, price numeric(6,2), id integer, twice integer"
    );
    assert_eq!(db.rows("t").await, ["(1,123,2.00,1,2)", "(1,123,2.00,2,2)"]);
    let row = "n,zip,price\n1,1,1\n";
    db.refuses(
        &append(t().columns("zip int")),
        row,
        ErrorKind::SchemaMismatch,
        &["zip", "--columns"],
    )
    .await;
    db.refuses(
        &append(t().columns("zip nope")),
        row,
        ErrorKind::InvalidOptions,
        &["--columns", "nope"],
    )
    .await;
    db.refuses(
        &append(t().recreate_table().columns("zap text")),
        row,
        ErrorKind::InvalidOptions,
        &["zap"],
    )
    .await;
}

#[tokio::test]
async fn missing_columns_take_their_default_or_stay() {
    let db = Db::with("CREATE TABLE t (id int PRIMARY KEY, a int, b int DEFAULT 9, c int NOT NULL); INSERT INTO t VALUES (1, 1, 1, 1)").await;
    let upsert = Load::new(t().allow_missing_columns(), Mode::upsert(["id"]));
    assert_eq!(counts(&db.write(&upsert, "id,a\n1,2\n").await), (0, 1, 0));
    db.write(&upsert, "id,c\n2,2\n").await;
    assert_eq!(db.rows("t").await, ["(1,2,1,1)", "(2,,9,2)"]);
    let scoped = Load::new(
        t().allow_missing_columns(),
        Mode::overwrite_where(pgwright::col("b").eq(9)),
    );
    assert_eq!(counts(&db.write(&scoped, "id,c\n3,3\n").await), (1, 0, 1));
}

#[tokio::test]
async fn given_identity_values_are_kept_and_the_sequence_moves_past_them() {
    let db = Db::with("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, a int, twice int GENERATED ALWAYS AS (a * 2) STORED)").await;
    db.write(&append(t()), "a\n1\n").await;
    db.write(&load(Mode::merge(["id"])).dry_run(), "id,a\n50,0\n")
        .await;
    db.write(&load(Mode::upsert(["id"])), "id,a\n1,5\n3,6\n")
        .await;
    db.write(&append(t()), "id,a\n2,0\n").await;
    db.write(&append(t()), "a\n7\n").await;
    assert_eq!(
        db.rows("t").await,
        ["(1,5,10)", "(2,0,0)", "(3,6,12)", "(4,7,14)"]
    );
    db.refuses(
        &append(t()),
        "a,twice\n1,2\n",
        ErrorKind::SchemaMismatch,
        &["twice", "generated"],
    )
    .await;
}

#[tokio::test]
async fn recreate_resets_the_table_but_never_drops_a_view() {
    let db = Db::with("CREATE TABLE t (id int); CREATE INDEX by_id ON t (id); GRANT SELECT ON t TO PUBLIC; CREATE VIEW report AS TABLE t").await;
    let recreate = append(t().recreate_table().partition_by(["w"]));
    db.refuses(
        &recreate,
        "w\nx\n",
        ErrorKind::UnsupportedTarget,
        &["report"],
    )
    .await;
    db.refuses(
        &append(Target::new("report").unwrap()),
        "id\n1\n",
        ErrorKind::UnsupportedTarget,
        &["view"],
    )
    .await;
    db.refuses(
        &append(t().truncate_table()),
        "w\nx\n",
        ErrorKind::SchemaMismatch,
        &["w"],
    )
    .await;
    db.refuses(
        &append(t().truncate_table().recreate_table()),
        "id\n1\n",
        ErrorKind::InvalidOptions,
        &[],
    )
    .await;
    db.sql("DROP VIEW report").await;
    let warnings = db.write(&recreate, "w\nx\n").await.warnings().join(" ");
    assert!(
        warnings.contains("by_id") && warnings.contains("PUBLIC"),
        "{warnings}"
    );
    assert_eq!(
        (db.columns("t").await, db.leaves("t").await),
        ("w text".to_owned(), 1)
    );
}

#[tokio::test]
async fn recreate_names_what_it_loses_and_nothing_that_it_makes_again() {
    let db = Db::with(
        "CREATE TABLE t (
             id int GENERATED ALWAYS AS IDENTITY,
             day int NOT NULL DEFAULT 1,
             v text COLLATE \"C\" CONSTRAINT short CHECK (length(v) < 9),
             price numeric(6, 2),
             next int GENERATED ALWAYS AS (day + 1) STORED
         ) PARTITION BY LIST (day);
         CREATE TABLE one PARTITION OF t FOR VALUES IN (1) WITH (fillfactor = 50);
         CREATE INDEX only_here ON one (v);
         ALTER TABLE one ALTER day SET DEFAULT 2;
         CREATE SEQUENCE tickets OWNED BY t.v;
         COMMENT ON TABLE t IS 'ours';
         ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    )
    .await;
    let row = "id,day,v\n1,1,a\n";
    let report = db.write(&append(t().recreate_table()), row).await;
    let warning = report.warnings().join(" ");
    for loss in [
        "the identity of (id)",
        "the default of (day)",
        "NOT NULL on (id, day)",
        "the collation of (v)",
        "generated column (next)",
        "precision of (price)",
        "sequence tickets",
        "the default of day in partition one",
        "constraint short",
        "comments",
        "row security",
        "index only_here in partition one",
        "fillfactor=50",
        "its partitioning",
    ] {
        assert!(warning.contains(loss), "{loss} is not in: {warning}");
    }

    let columns =
        "id int GENERATED BY DEFAULT AS IDENTITY, day int NOT NULL DEFAULT 1, v text COLLATE \"C\"";
    let alike = append(t().recreate_table().columns(columns));
    db.write(&alike, row).await;
    assert_eq!(db.write(&alike, row).await.warnings(), [""; 0]);
}
