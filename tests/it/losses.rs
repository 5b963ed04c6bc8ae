//! Values that their column would misread, or cannot hold whole.

use pgwright::ErrorKind::InvalidInput;
use pgwright::{Load, Mode};

use crate::harness::{Db, assert_error, assert_warned, counts, load, t};

fn casting(mode: Mode) -> Load {
    Load::new(t().cast(), mode)
}

async fn retype(db: &Db, ty: &str) {
    db.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (v {ty})"))
        .await;
}

#[tokio::test]
async fn a_value_is_stored_as_it_was_meant_and_a_loss_is_a_warning() {
    // The type, the value, what is stored, and a part of the warning.
    let cases = [
        (
            "timestamptz",
            "2026-01-31 10:00:00 GMT+0100",
            "2026-01-31 09:00:00+00",
            "is read as",
        ),
        (
            "timestamptz",
            "2026-01-31T10:00 UTC-02:00",
            "2026-01-31 12:00:00+00",
            "is read as",
        ),
        (
            "timestamptz",
            "2026-01-31 10:00 Etc/GMT+1",
            "2026-01-31 11:00:00+00",
            "",
        ),
        ("timetz", "10:00 GMT+2", "10:00:00+02", "is read as"),
        (
            "timestamp",
            "2026-01-31T10:00+02:00",
            "2026-01-31 10:00:00",
            "loses its offset",
        ),
        (
            "timestamp",
            "2026-01-31 10:00 Europe/Oslo",
            "2026-01-31 10:00:00",
            "--timezone UTC",
        ),
        ("timestamp", "2026-01-31T10:00Z", "2026-01-31 10:00:00", ""),
        ("time", "10:00+02", "10:00:00", "loses its offset"),
        (
            "date",
            "2026-01-31 08:00",
            "2026-01-31",
            "loses its time of day",
        ),
        ("date", "2026-01-31T00:00:00.000", "2026-01-31", ""),
        (
            "date[]",
            "{2026-01-31 08:00}",
            "{2026-01-31}",
            "loses its time of day",
        ),
        ("money", "1,50", "$1.50", "is read as"),
        ("money", "$4.00-", "-$4.00", ""),
        ("numeric", "€1.500", "1.500", "--decimal"),
        (
            "numeric(12,0)",
            "1.05076E+11",
            "105076000000",
            "lost digits",
        ),
        ("money", "-$1,234", "-$1,234.00", ""),
        ("money", "1.005", "$1.01", "is rounded"),
        ("bytea", "0x00FF", "\\x00ff", "hexadecimal"),
        ("bytea", "0xZ", "\\x30785a", ""),
        ("int", "4.0", "4", ""),
        ("int", "1e+05", "100000", ""),
        ("int", "($12)", "-12", "is read as"),
        ("numeric", "(1.182,70 €)", "-1182.70", "is read as"),
        ("numeric(5,2)", "1.005", "1.01", "is rounded"),
        ("numeric(5,2)", "1.500", "1.50", ""),
    ];
    let db = Db::new().await;
    let writer = db.writer().await;
    for (ty, value, stored, warning) in cases {
        retype(&db, ty).await;
        for files in [
            db.saved("in.csv", format!("v\n\"{value}\"\n")),
            db.saved("in.json", format!("{{\"v\": \"{value}\"}}")),
        ] {
            let report = writer
                .write(&load(Mode::overwrite()), files)
                .await
                .expect(value);
            assert_eq!(db.value("SELECT v FROM t").await, stored);
            match warning {
                "" => assert_eq!(report.warnings(), [""; 0], "{value}"),
                _ => assert_warned(&report, &[value, warning]),
            }
        }
    }
}

#[tokio::test]
async fn a_value_that_would_be_wrong_is_refused() {
    let cases = [
        ("int", "4.5", "--cast rounds it"),
        ("bigint", "1.05076E+11", "lost digits"),
        ("numeric", "$1\n2 €", "another currency than \"$1\""),
        ("money", "\"1,2,3\"", "not an amount"),
        (
            "timestamptz",
            "2026-01-31 10:00 CET+1",
            "after a zone's name",
        ),
        (
            "tstzrange",
            "\"[2026-01-31 10:00 GMT+1,)\"",
            "after a zone's name",
        ),
        ("timestamptz", "1769853600", "--derive"),
        ("int", "1\nTotal", "--skip-footer 1"),
    ];
    let db = Db::new().await;
    for (ty, values, why) in cases {
        retype(&db, ty).await;
        let rows = format!("v\n{values}\n");
        db.refuses(
            &load(Mode::append()),
            &rows,
            InvalidInput,
            &["column \"v\"", why],
        )
        .await;
    }
    db.sql("DROP TABLE t").await;
    let rows = "price;n\n0,75;1.500\n";
    db.refuses(
        &load(Mode::append()),
        rows,
        InvalidInput,
        &["1.500", "\"0,75\"", "--decimal"],
    )
    .await;
    db.send(&load(Mode::append()), db.saved("in.csv", rows).decimal(','))
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(0.75,1500)"]);
}

#[tokio::test]
async fn cast_converts_an_offset_and_says_what_it_rounds() {
    let cases = [
        (
            "timestamp",
            "v\n2026-01-01T01:30:00.5+02:00\n",
            "2025-12-31 23:30:00.5",
            "",
        ),
        (
            "date",
            "v\n2026-01-31T23:30-05:00\n",
            "2026-02-01",
            "its day in UTC",
        ),
        ("date", "v\n2026-01-31T00:00+02:00\n", "2026-01-31", ""),
        (
            "timestamp",
            "v\n0001-01-01T00:00+01:00\n",
            "0001-12-31 23:00:00 BC",
            "",
        ),
        ("date", "v\n2026-01-31 08:00\n", "2026-01-31", ""),
        ("int", "v\n-4.5\n", "-5", "-4.5"),
        (
            "bigint",
            "SELECT 0.49 AS v",
            "0",
            "\"0.49\" is rounded to \"0\"",
        ),
        ("bigint", "SELECT 2.0::float8 AS v", "2", ""),
        ("real", "SELECT 0.1::float8 AS v", "0.1", ""),
        (
            "float8",
            "SELECT 9223372036854775807 AS v",
            "9.223372036854776e+18",
            "9223372036854775807",
        ),
        (
            "numeric(3,1)",
            "SELECT 1.25::numeric(4,2) AS v",
            "1.3",
            "row 1",
        ),
        (
            "timestamp(0)",
            "SELECT timestamp '2026-01-31 23:59:59.6' AS v",
            "2026-02-01 00:00:00",
            "59.6",
        ),
    ];
    let db = Db::new().await;
    for (ty, data, stored, warning) in cases {
        retype(&db, ty).await;
        let report = db.write(&casting(Mode::append()), data).await;
        assert_eq!(db.value("SELECT v FROM t").await, stored);
        match warning {
            "" => assert_eq!(report.warnings(), [""; 0], "{data}"),
            _ => assert_warned(&report, &[warning]),
        }
    }
}

#[tokio::test]
async fn a_loss_in_a_key_is_refused_only_if_it_merges_rows() {
    let db = Db::with("CREATE TABLE t (id int, at timestamp, PRIMARY KEY (id, at))").await;
    let upsert = load(Mode::upsert(["id", "at"]));
    let apart =
        "id,at\n1,2026-10-25T02:30+02:00\n2,2026-10-25T02:30+01:00\n2,2026-10-25 02:30:00+01\n";
    let writer = db.writer().await;
    for _first_then_repeated in 0..2 {
        let report = writer.write(&upsert, db.source(apart)).await.unwrap();
        assert_warned(&report, &["loses its offset"]);
    }
    let merging = "id,at\n1,2026-10-25T02:30+02:00\n1,2026-10-25T02:30+01:00\n";
    let words = ["line 3", "line 2", "+02:00", "+01:00", "--cast"];
    assert_error(
        writer.write(&upsert, db.source(merging)).await,
        InvalidInput,
        &words,
    );
    let report = db
        .write(&casting(Mode::upsert(["id", "at"])), merging)
        .await;
    assert_eq!(counts(&report), (2, 0, 0));
}

#[tokio::test]
async fn rows_that_merge_are_found_however_far_apart_they_are() {
    let db = Db::with("CREATE TABLE t (id int, day date, PRIMARY KEY (id, day))").await;
    let others: String = (2..100_000)
        .map(|id| format!("{id},2026-01-31\n"))
        .collect();
    let rows = format!("id,day\n1,2026-01-31\n{others}1.0,31/01/2026 17:30\n");
    let words = ["line 100001", "line 2", "time of day", "--cast"];
    db.refuses(
        &load(Mode::sync(["id", "day"])),
        &rows,
        InvalidInput,
        &words,
    )
    .await;

    let by_day = load(Mode::recreate_partition().key(["day"]));
    let report = db
        .write(&by_day, "id,day\n1,2026-01-31 08:00\n2,2026-01-31 09:00\n")
        .await;
    assert_eq!(counts(&report), (2, 0, 0));
}
