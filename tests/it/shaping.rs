//! Renamed and derived columns, the file column and the time zone, for each kind of source.

use chrono::NaiveDateTime;
use pgwright::ErrorKind::{InvalidInput, InvalidOptions, SchemaMismatch};
use pgwright::{Load, Mode, Source, record};

use crate::harness::{Db, assert_error, assert_warned, counts, load, t, written};

struct Visit {
    id: i64,
    at: NaiveDateTime,
}
record!(Visit { id, at });

const VISIT: [Visit; 1] = [Visit {
    id: 1,
    at: chrono::NaiveDate::from_ymd_opt(2026, 7, 1)
        .unwrap()
        .and_hms_opt(20, 0, 0)
        .unwrap(),
}];

/// The same row from each kind of source.
fn sources(db: &Db) -> [Source<'static>; 4] {
    [
        db.source("id,at\n1,2026-07-01 20:00:00\n"),
        db.saved("in.json", r#"{"id": 1, "at": "2026-07-01T20:00"}"#)
            .into(),
        db.source("SELECT 1::int8 AS id, timestamp '2026-07-01 20:00' AS at"),
        Source::from(&VISIT),
    ]
}

#[tokio::test]
async fn every_source_is_shaped_before_keys_predicates_and_partitions() {
    let db = Db::new().await;
    let mode = Mode::sync_where(
        ["visit_id", "day"],
        pgwright::Predicate::sql("feed = 'north'"),
    );
    let shaped = Load::new(t().partition_by(["day"]), mode)
        .rename("id", "visit_id")
        .timezone("America/Los_Angeles")
        .derive("day", "at::date")
        .derive("feed", "'north'");
    for (first, second) in sources(&db).into_iter().zip(sources(&db)) {
        let report = db.send(&shaped, first).await.unwrap();
        assert_eq!(written(&report), ["day=2026-07-01+"]);
        assert_eq!(counts(&db.send(&shaped, second).await.unwrap()), (0, 0, 0));
        assert_eq!(
            db.columns("t").await,
            "visit_id bigint, at timestamp with time zone, day date, feed text"
        );
        assert_eq!(
            db.rows("t").await,
            ["(1,\"2026-07-02 03:00:00+00\",2026-07-01,north)"]
        );
        db.sql("DROP TABLE t").await;
    }
}

#[tokio::test]
async fn renaming_costs_no_bulk_method() {
    let db = Db::new().await;
    let rows: String = (0..60_000)
        .map(|id| format!("{id},{},some text\n", id % 2))
        .collect();
    let plain = Load::new(t().partition_by(["part"]), Mode::append());
    let renamed = plain.clone().snake_case().rename("Nr.", "part");
    let mut taken = Vec::new();
    for (load, header) in [
        (plain, "order_id,part,first_name"),
        (renamed, "Order ID,Nr.,firstName"),
    ] {
        let data = format!("{header}\n{rows}");
        let (_, creating) = db.write_tapped(&load, &data).await;
        let (_, adding) = db.write_tapped(&load, &data).await;
        assert!(!creating.is_empty() && !adding.is_empty());
        taken.push((creating, adding, db.columns("t").await));
        db.sql("DROP TABLE t").await;
    }
    assert_eq!(taken[0], taken[1]);
}

#[tokio::test]
async fn names_are_checked_once_they_are_shaped() {
    let db = Db::new().await;
    let long = "x".repeat(70);
    let append = || load(Mode::append());
    let csv = format!("a,b,{long}1,{long}2\n1,2,3,4\n");
    let json = format!(r#"{{"a": 1, "b": 2, "{long}1": 3, "{long}2": 4}}"#);
    for files in [db.saved("in.csv", &csv), db.saved("in.json", json)] {
        assert_error(
            db.send(&append(), files.clone()).await,
            InvalidInput,
            &["--rename", "--exclude"],
        );
        let shaped = append()
            .rename("a", "b")
            .rename("B", "a")
            .rename(format!("{long}1"), "c");
        db.send(&shaped.exclude([format!("{long}2")]), files)
            .await
            .unwrap();
        assert_eq!(db.select("SELECT a, b, c FROM t").await, ["(2,1,3)"]);
        db.sql("DROP TABLE t").await;
    }
    let rows = "Unit Price,unitPrice\n1,2\n";
    let refused = [
        (
            append().snake_case(),
            InvalidInput,
            "two are named \"unit_price\"",
        ),
        (
            append().rename("Unit Prize", "p"),
            InvalidOptions,
            "Did you mean Unit Price?",
        ),
        (
            append().rename("unitPrice", "p").rename("unitPrice", "q"),
            InvalidOptions,
            "twice",
        ),
        (append().rename("unitPrice", &long), InvalidOptions, "63"),
    ];
    for (load, kind, why) in refused {
        db.refuses(&load, rows, kind, &["--rename", why]).await;
    }
}

#[tokio::test]
async fn a_replaced_column_is_read_with_the_type_that_a_new_table_would_give_it() {
    let db = Db::with(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int, at timestamptz, m mood)",
    )
    .await;
    let epoch = load(Mode::overwrite())
        .derive("at", "to_timestamp(at)")
        .derive("m", "'ok'");
    let cases: [(&str, &[&str]); 4] = [
        (
            "id,at\n1,1769853600\n",
            &["(1,\"2026-01-31 10:00:00+00\",ok)"],
        ),
        (
            "SELECT 1 AS id, 1769853600.5 AS at",
            &["(1,\"2026-01-31 10:00:00.5+00\",ok)"],
        ),
        ("id,at\n1,\n", &["(1,,ok)"]),
        ("id,at\n", &[]),
    ];
    for (data, rows) in cases {
        db.write(&epoch, data).await;
        assert_eq!(db.rows("t").await, rows);
    }
    let report = db.send(&epoch, db.saved("none.json", "[]")).await.unwrap();
    assert_eq!(counts(&report), (0, 0, 0));

    let defined = Load::new(
        t().recreate_table().columns("zip text, n int2 NOT NULL"),
        Mode::append(),
    )
    .derive("n", "n * 2")
    .derive("area", "left(zip, 2) || hidden")
    .exclude(["hidden"]);
    db.write(&defined, "zip,n,hidden\n10115,4,x\n").await;
    assert_eq!(db.columns("t").await, "zip text, n smallint, area text");
    assert_eq!(db.rows("t").await, ["(10115,8,10x)"]);
}

#[tokio::test]
async fn a_derived_column_may_read_the_table_and_goes_with_sparse_rows() {
    let db = Db::with("CREATE TABLE t (id int PRIMARY KEY, n int, seen int); INSERT INTO t VALUES (1, 5, 0), (2, 6, 0)").await;
    let patch = load(Mode::upsert(["id"]))
        .sparse()
        .derive("n", "n * 10")
        .derive("seen", "(SELECT count(*) FROM t)");
    let rows = db.saved("in.json", r#"{"id": 1} {"id": 2, "n": 7}"#);
    db.send(&patch, rows).await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,5,2)", "(2,70,2)"]);
}

#[tokio::test]
async fn a_sparse_row_keeps_what_is_derived_from_a_value_that_it_lacks() {
    let db = Db::with(
        "CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 7, twice int DEFAULT 1); INSERT INTO t VALUES (1, 5, 10)",
    )
    .await;
    let patch = load(Mode::upsert(["id"])).sparse();
    let patch = patch.derive("n", "coalesce(n, 0)").derive("twice", "n * 2");
    let rows = db.saved("in.json", r#"{"id": 1} {"id": 2} {"id": 3, "n": 4}"#);
    db.send(&patch, rows).await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,5,10)", "(2,0,1)", "(3,4,8)"]);
}

#[tokio::test]
async fn what_a_derived_value_loses_is_a_warning_and_in_a_key_an_error() {
    let db = Db::with("CREATE TABLE t (id int, at date, PRIMARY KEY (id, at))").await;
    let scaled = load(Mode::append()).derive("id", "id * 100");
    let report = db.write(&scaled, "id,at\n1.505,2026-01-01\n").await;
    assert_warned(&report, &["line 2", "150.5", "151"]);

    let upsert = load(Mode::upsert(["id", "at"]));
    let rows = "id,at\n1,2026-01-01 08:00\n1,2026-01-01 17:00\n";
    let words = ["line 2", "08:00", "::date", "--cast"];
    let same = upsert.clone().derive("at", "at");
    db.refuses(&same, rows, InvalidInput, &words).await;

    let keyed = upsert.derive("id", "v + 1").exclude(["v"]);
    let rows = "v,at\n1,2026-01-01 08:00\n2,2026-01-01 17:00\n";
    assert_eq!(counts(&db.write(&keyed, rows).await), (2, 0, 0));
}

#[tokio::test]
async fn a_plan_lets_derived_sql_change_nothing() {
    let db = Db::with("CREATE TABLE t (id bigint, v text); CREATE SEQUENCE s").await;
    let numbered = load(Mode::append()).derive("id", "nextval('s')");
    let writer = db.writer().await;
    let planned = writer.plan(&numbered, db.source("v\na\n")).await;
    assert!(planned.unwrap_err().to_string().contains("read-only"));
    db.write(&numbered, "v\na\n").await;
    assert_eq!(db.rows("t").await, ["(1,a)"]);
}

#[tokio::test]
async fn a_time_that_the_clocks_skip_is_a_warning_and_in_a_key_an_error() {
    let db = Db::with("CREATE TABLE t (at timestamptz UNIQUE)").await;
    let rows = "at\n2026-03-29 01:30\n2026-03-29 02:30\n2026-03-29 03:30\n";
    let words = ["line 3", "02:30", "Europe/Oslo skip"];
    let upsert = load(Mode::upsert(["at"])).timezone("europe/oslo");
    db.refuses(&upsert, rows, InvalidInput, &words).await;
    db.sql("DROP TABLE t").await;
    let append = load(Mode::append()).timezone("Europe/Oslo");
    assert_warned(&db.write(&append, rows).await, &words);
}

#[tokio::test]
async fn bad_sql_or_a_row_that_it_fails_on_is_named() {
    let db = Db::with("CREATE TABLE t (id int, n int2)").await;
    let cases = [
        ("nope", InvalidOptions, &["--derive n", "nope"][..]),
        ("id) + (1", InvalidOptions, &["--derive n"]),
        ("sum(id)", InvalidOptions, &["--derive n"]),
        (
            "generate_series(1, id)",
            InvalidOptions,
            &["--derive n", "set-returning"],
        ),
        ("id::text", SchemaMismatch, &["--derive"]),
        (
            "10 / (id - 2)",
            InvalidInput,
            &["line 3, column \"n\"", "division by zero", "--derive"],
        ),
        (
            "id * 20000",
            InvalidInput,
            &["line 3, column \"n\"", "\"40000\" does not fit smallint"],
        ),
    ];
    for (sql, kind, words) in cases {
        db.refuses(
            &load(Mode::append()).derive("n", sql),
            "id\n1\n2\n",
            kind,
            words,
        )
        .await;
    }
    let doubled = load(Mode::append()).derive("n", "amount * 2");
    db.refuses(
        &doubled,
        "id,amount\n1,2\n",
        SchemaMismatch,
        &["amount", "--exclude"],
    )
    .await;
}

#[tokio::test]
async fn a_zone_holds_only_for_the_inputs_times_without_an_offset() {
    let db = Db::with(
        "CREATE TABLE t (at timestamptz, plain timestamp, zone text DEFAULT current_setting('TimeZone'))",
    )
    .await;
    let in_zone =
        |zone: &str| Load::new(t().allow_missing(["zone"]), Mode::overwrite()).timezone(zone);
    let rows = "at,plain\n2026-01-01 12:00,2026-01-01 12:00\n2026-01-01 12:00Z,\n";
    let zones = [
        ("Europe/Oslo", "11:00"),
        ("+02:00", "10:00"),
        ("UTC-0330", "15:30"),
        ("gmt+3", "09:00"),
    ];
    let writer = db.writer().await;
    for (zone, utc) in zones {
        for _first_then_repeated in 0..2 {
            writer.write(&in_zone(zone), db.source(rows)).await.unwrap();
            let local = db
                .select("SELECT at::time, plain::time, zone FROM t WHERE plain IS NOT NULL")
                .await;
            assert_eq!(local, [format!("({utc}:00,12:00:00,UTC)")], "{zone}");
            assert_eq!(
                db.value("SELECT at::time FROM t WHERE plain IS NULL").await,
                "12:00:00"
            );
        }
    }
    db.refuses(
        &in_zone("Mars/Olympus"),
        rows,
        InvalidOptions,
        &["--timezone", "Mars/Olympus"],
    )
    .await;

    for unclear in ["05:30", "CET+1", "UTC 2", "+5.5", "+530", ""] {
        db.refuses(&in_zone(unclear), rows, InvalidOptions, &["+02:00"])
            .await;
    }

    let converting =
        Load::new(t().allow_missing_columns().cast(), Mode::overwrite()).timezone("Asia/Tokyo");
    db.write(&converting, "plain\n2026-01-01 12:00 CET\n").await;
    assert_eq!(db.value("SELECT plain FROM t").await, "2026-01-01 20:00:00");
}

#[tokio::test]
async fn a_script_shapes_its_query_when_it_runs() {
    let db = Db::new().await;
    let shaped = load(Mode::append())
        .rename("at", "seen")
        .timezone("Asia/Tokyo")
        .derive("day", "seen::date");
    let query = db.source("SELECT timestamp '2026-07-01 08:00' AS at");
    let script = db.writer().await.script(&shaped, query).await.unwrap();
    db.sql(&script).await;
    assert_eq!(
        db.rows("t").await,
        ["(\"2026-06-30 23:00:00+00\",2026-07-01)"]
    );
}

#[tokio::test]
async fn the_file_column_lets_a_correction_replace_its_own_rows() {
    let db = Db::new().await;
    let by_file = load(Mode::recreate_partition().key(["file"]));
    for (name, rows) in [
        ("a.csv", "n\n1\n2\n"),
        ("b.json", "{\"n\": 3}"),
        ("a.csv", "n\n4\n"),
    ] {
        db.send(&by_file, db.saved(name, rows).file_column("file"))
            .await
            .unwrap();
    }
    let rows = db
        .select("SELECT n, regexp_replace(file, '.*/', '') FROM t")
        .await;
    assert_eq!(rows, ["(3,b.json)", "(4,a.csv)"]);
    let taken = db
        .send(&by_file, db.saved("a.csv", "n\n4\n").file_column("N"))
        .await;
    assert_error(taken, InvalidOptions, &["--file-column"]);
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn flags_and_job_keys_shape_alike() {
    let db = Db::new().await;
    db.file("in/a.txt", "1|'x|y'\ntotal\n");
    let job = r#"[[write]]
        table = "t"
        files = ["in"]
        glob = "*.txt"
        header = false
        names = ["Order ID", "Note"]
        quote = "'"
        skip_footer = 1
        rename = { Note = "remark" }
        snake_case = true
        derive = "feed = {{ vars.feed }}"
    "#;
    db.file("job.toml", job);
    let write = [
        "write",
        "t",
        "in",
        "--glob",
        "*.txt",
        "--no-header",
        "--names",
        "Order ID,Note",
        "--quote",
        "'",
        "--skip-footer",
        "1",
        "--rename",
        "Note=remark",
        "--snake-case",
        "--derive",
        "feed = 'north'",
    ];
    for args in [&write[..], &["run", "job.toml", "--set", "vars.feed=north"]] {
        let output = db.command(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(
        db.columns("t").await,
        "order_id bigint, remark text, feed text"
    );
    assert_eq!(db.rows("t").await, ["(1,x|y,north)"; 2]);
}
