//! Clean CSV files as the rows of a write.

use std::path::PathBuf;

use pgwright::{ErrorKind, Files, Load, Mode, Report, Result, Target, Writer};

use crate::harness::{Db, assert_error};

async fn write(db: &Db, target: Target, mode: Mode, files: Files) -> Result<Report> {
    Writer::connect(db.url())
        .await?
        .write(&Load::new(target, mode), files)
        .await
}

async fn append(db: &Db, content: impl AsRef<[u8]>) -> Result<Report> {
    write(db, t(), Mode::append(), csv(db, content)).await
}

fn csv(db: &Db, content: impl AsRef<[u8]>) -> Files {
    Files::new([db.file("in.csv", content)])
}

fn t() -> Target {
    Target::new("t").unwrap()
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('"', "\"\""))
}

#[tokio::test]
async fn a_new_table_gets_the_narrowest_types_that_lose_nothing() {
    // Two values, the type, and the two as they are stored.
    let cases = [
        ("TRUE", "false", "boolean", "true|false"),
        ("t", "f", "text", "t|f"),
        ("0", "1", "bigint", "0|1"),
        ("-9223372036854775808", "", "bigint", "-9223372036854775808"),
        (
            "1",
            "9223372036854775808",
            "numeric",
            "1|9223372036854775808",
        ),
        ("1e3", "-0.50", "numeric", "1000|-0.50"),
        (
            "0.1000000000000000000000000000000001",
            "2",
            "numeric",
            "0.1000000000000000000000000000000001|2",
        ),
        ("7", "007", "text", "7|007"),
        ("1", " 2", "text", "1| 2"),
        ("1", "true", "text", "1|true"),
        ("2026-01-31", "2024-02-29", "date", "2026-01-31|2024-02-29"),
        ("2026-01-31", "2026-02-30", "text", "2026-01-31|2026-02-30"),
        (
            "2026-01-31",
            "2026-01-31T10:00",
            "timestamp without time zone",
            "2026-01-31 00:00:00|2026-01-31 10:00:00",
        ),
        (
            "2026-01-31 10:00:00.5",
            "2026-01-31T10:00:00+02:00",
            "timestamp with time zone",
            "2026-01-31 10:00:00.5+00|2026-01-31 08:00:00+00",
        ),
        ("", "", "text", ""),
    ];
    let db = Db::new().await;
    for (first, second, expected, stored) in cases {
        append(&db, format!("n,v\n1,{first}\n2,{second}\n"))
            .await
            .unwrap();
        assert_eq!(
            db.columns("t").await,
            format!("n bigint, v {expected}"),
            "{first}, {second}"
        );
        assert_eq!(
            db.value("SELECT string_agg(v::text, '|' ORDER BY n) FROM t")
                .await,
            stored
        );
        db.sql("DROP TABLE t").await;
    }
}

#[tokio::test]
async fn the_last_row_of_the_last_file_counts_for_inference() {
    let db = Db::new().await;
    let long = db.file(
        "long.csv",
        format!("n,zip,late\n{}", "1,10115,\n".repeat(100_000)),
    );
    let last = db.file("last.csv", "LATE,zip, n\n2026-01-01,00420,1.5\n");
    let report = write(&db, t(), Mode::append(), Files::new([long, last]))
        .await
        .unwrap();
    assert_eq!(
        (report.rows().read(), report.rows().inserted()),
        (100_001, 100_001)
    );
    assert_eq!(db.columns("t").await, "n numeric, zip text, late date");
    assert_eq!(
        db.select("SELECT DISTINCT * FROM t").await,
        ["(1,10115,)", "(1.5,00420,2026-01-01)"]
    );
}

#[tokio::test]
async fn stated_columns_override_inference_for_those_they_name() {
    let db = Db::new().await;
    let files = csv(&db, "id,zip,amount\n1,10115,2.5\n");
    write(&db, t().columns("id int, zip text"), Mode::append(), files)
        .await
        .unwrap();
    assert_eq!(
        db.columns("t").await,
        "id integer, zip text, amount numeric"
    );
    assert_eq!(db.rows("t").await, ["(1,10115,2.5)"]);
}

#[tokio::test]
async fn names_keep_their_case_trimmed_and_later_match_loosely() {
    let db = Db::new().await;
    append(
        &db,
        "\u{feff} Order No ,\"a,\"\"b\"\"\",select\r\n1,x,y\r\n",
    )
    .await
    .unwrap();
    assert_eq!(
        db.columns("t").await,
        "Order No bigint, a,\"b\" text, select text"
    );
    append(&db, "SELECT,order no,\"A,\"\"B\"\"\"\nw,2,z")
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(1,x,y)", "(2,z,w)"]);
}

#[tokio::test]
async fn two_header_names_cannot_share_a_column() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (twin int)").await;
    assert_error(
        append(&db, "twin,twin\n1,2\n").await,
        ErrorKind::InvalidInput,
        &["line 1", "twin"],
    );
    let error = append(&db, "twin,TWIN\n1,2\n").await.unwrap_err();
    assert!(error.to_string().contains("TWIN"), "{error}");
    assert!(db.rows("t").await.is_empty());
}

#[tokio::test]
async fn a_header_alone_is_an_input_with_no_rows() {
    let db = Db::new().await;
    assert_eq!(append(&db, "a,b\n").await.unwrap().rows().read(), 0);
    assert_eq!(db.columns("t").await, "a text, b text");
}

#[tokio::test]
async fn text_is_stored_as_it_stands_in_both_copy_formats() {
    let cases = [
        ("", None),
        ("\"\"", Some("")),
        ("NULL", Some("NULL")),
        ("\\N", Some("\\N")),
        ("\\.", Some("\\.")),
        ("end\\", Some("end\\")),
        (" pad\t", Some(" pad\t")),
        ("\"a,\r\n\"\"b\"\"\n\"", Some("a,\r\n\"b\"\n")),
        ("Zoë 🐘", Some("Zoë 🐘")),
    ];
    let db = Db::new().await;
    db.sql("CREATE TABLE t (n int, s text, i interval)").await;
    // An interval is left to the server, which takes its whole chunk to the text format.
    for interval in ["", "1 day"] {
        let rows: String = (0..)
            .zip(cases)
            .map(|(n, (field, _))| format!("{n},{field},{interval}\n"))
            .collect();
        write(
            &db,
            t(),
            Mode::overwrite(),
            csv(&db, format!("n,s,i\n{rows}")),
        )
        .await
        .unwrap();
        let stored = db
            .client()
            .await
            .query("SELECT s FROM t ORDER BY n", &[])
            .await
            .unwrap();
        let stored: Vec<Option<&str>> = stored.iter().map(|row| row.get(0)).collect();
        assert_eq!(stored, cases.map(|(_, value)| value));
    }
}

#[tokio::test]
async fn a_null_marker_is_exact_unquoted_and_adds_to_the_empty_field() {
    let db = Db::new().await;
    let files = csv(&db, "NA,s\n1,NA\n2,\"NA\"\n3,na\n4,NAB\n5,\n6,-\nNA,NA\n")
        .null("NA")
        .null("-");
    write(&db, t(), Mode::append(), files).await.unwrap();
    assert_eq!(db.columns("t").await, "NA bigint, s text");
    assert_eq!(
        db.rows("t").await,
        ["(,)", "(1,)", "(2,NA)", "(3,na)", "(4,NAB)", "(5,)", "(6,)"]
    );
}

#[tokio::test]
async fn an_empty_line_is_a_row_only_in_a_single_column() {
    let db = Db::new().await;
    assert_eq!(append(&db, "a\n1\n\n2\n").await.unwrap().rows().read(), 3);
    assert_eq!(db.rows("t").await, ["()", "(1)", "(2)"]);
    db.sql("DROP TABLE t").await;
    assert_eq!(
        append(&db, "a,b\n\n1,\n,\n\n").await.unwrap().rows().read(),
        1
    );
    assert_eq!(db.rows("t").await, ["(1,)"]);
}

#[tokio::test]
async fn a_value_arrives_as_the_servers_own_input_would_store_it() {
    let cases: &[(&str, &[&str])] = &[
        ("boolean", &["T", "0", "yes", " off "]),
        ("smallint", &["-32768", "+007", " 1 "]),
        (
            "real",
            &[
                "0.1",
                "-0",
                "16777217",
                "3.4028235e38",
                "1e-40",
                "NaN",
                "inf",
            ],
        ),
        (
            "float8",
            &["0.1", "9007199254740993", "4.9e-324", "1.", "-Infinity"],
        ),
        (
            "numeric",
            &[
                "-0.00",
                "10000",
                "1.50e1",
                "12e-7",
                ".00010000",
                "1e1000",
                "0e5",
                "NaN",
            ],
        ),
        ("numeric(5,2)", &["1.005", "-0.004", "999.994"]),
        ("varchar(3)", &["Zoë", "ab     "]),
        ("char(3)", &["a", ""]),
        (
            "date",
            &[
                "0001-01-01",
                "20260131",
                "0044-03-15 BC",
                "infinity",
                "epoch",
            ],
        ),
        ("time(1)", &["10:00", "10:00:00.05", "24:00"]),
        (
            "timestamp(0)",
            &["1999-12-31 23:59:58.5", "2026-01-01T10:00+05", "2026-01-01"],
        ),
        (
            "timestamptz",
            &[
                "1800-01-01 00:00-1559",
                "2026-01-01 10:00:00.1234567Z",
                "2026-07-01 10:00 Europe/Oslo",
            ],
        ),
        ("uuid", &["{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}"]),
        ("bytea", &["\\x00fF", "Zoë", "\\000\\\\", ""]),
        ("json", &["{\"a\":  1, \"a\": 2}"]),
        ("jsonb", &["{\"b\":1.50, \"a\":\"\\u00eb\\n\"}", "null"]),
        ("mood", &["ok"]),
        ("cents", &["1.005"]),
        ("pair", &["(1,\"a b\")"]),
        ("mood[]", &["{ok,NULL}"]),
        ("int[]", &["[0:1][1:1]={{1},{2}}"]),
        ("daterange", &["[2026-01-01,2026-01-31]", "empty"]),
        ("interval", &["1 mon -2 days", "PT1H"]),
        ("inet", &["10.0.0.1/8"]),
        ("bit(3)", &["101"]),
        ("tsvector", &["fox:1 a"]),
    ];
    let db = Db::new().await;
    db.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN cents AS numeric(6,2);
         CREATE TYPE pair AS (n int, s text)",
    )
    .await;
    let writer = Writer::connect(db.url()).await.unwrap();
    let load = Load::new(t(), Mode::append());
    for (type_name, values) in cases {
        db.sql(&format!(
            "CREATE TABLE t (v {type_name}); CREATE TABLE expected (LIKE t)"
        ))
        .await;
        // One write for each, or a value that is left to the server would take the others along.
        for value in *values {
            let written = writer
                .write(&load, csv(&db, format!("v\n{}\n", quoted(value))))
                .await;
            written.unwrap_or_else(|error| panic!("{value} as {type_name}: {error}"));
            db.sql(&format!("INSERT INTO expected VALUES ($${value}$$)"))
                .await;
        }
        assert_eq!(db.rows("t").await, db.rows("expected").await, "{type_name}");
        db.sql("DROP TABLE t, expected").await;
    }
}

#[tokio::test]
async fn the_servers_zone_and_date_order_change_no_value() {
    let db = Db::new().await;
    let name = db.value("SELECT current_database()").await;
    db.sql(&format!(
        "ALTER DATABASE {name} SET TimeZone = 'Asia/Tokyo';
         ALTER DATABASE {name} SET DateStyle = 'SQL, DMY';
         CREATE TABLE t (at timestamptz)"
    ))
    .await;
    // We encode the first, and the server parses the second.
    for value in ["2026-03-04 05:00", "2026-3-4 5:00"] {
        append(&db, format!("at\n{value}\n")).await.unwrap();
    }
    assert_error(
        append(&db, "at\n03/04/2026\n").await,
        ErrorKind::InvalidInput,
        &["line 2", "03/04/2026"],
    );
    assert_eq!(db.rows("t").await, ["(\"2026-03-04 05:00:00+00\")"; 2]);
}

#[tokio::test]
async fn a_bad_value_is_located_by_file_line_column_and_value() {
    // The type, a good value and a bad one. We encode some of the bad ones, and leave the rest as
    // text.
    let cases = [
        ("int", "1", "12x"),
        ("int", "1", "2147483648"),
        ("int", "1", "1.5"),
        ("boolean", "t", "maybe"),
        ("float8", "1", "1e999"),
        ("numeric(4,2)", "1", "123.45"),
        ("varchar(3)", "abc", "toolong"),
        ("date", "2026-01-01", "2026-02-30"),
        ("date", "2026-01-01", "soon"),
        ("timestamptz", "2026-01-01", "2026-01-01 25:00"),
        ("uuid", "", "a0eebc99"),
        ("jsonb", "1", "{oops"),
        ("mood", "ok", "elated"),
        ("interval", "1 day", "a while"),
        ("int[]", "{1}", "{x1}"),
    ];
    let db = Db::new().await;
    db.sql("CREATE TYPE mood AS ENUM ('ok')").await;
    for (type_name, good, bad) in cases {
        db.sql(&format!("CREATE TABLE t (suspect {type_name}, note text)"))
            .await;
        let content =
            format!("note,suspect\n\"two\nlines\",{good}\n\n\"starts\nhere\",{bad}\nlast,{good}\n");
        assert_error(
            append(&db, content).await,
            ErrorKind::InvalidInput,
            &["in.csv, line 5", "suspect", bad],
        );
        assert!(db.rows("t").await.is_empty());
        db.sql("DROP TABLE t").await;
    }
}

#[tokio::test]
async fn a_bad_value_deep_in_a_later_file_is_located_in_every_mode() {
    let db = Db::new().await;
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, code varchar(3), due date);
         INSERT INTO t VALUES (0, 'old', '2000-01-01')",
    )
    .await;
    let good = |ids: std::ops::Range<i32>| {
        ids.map(|id| format!("{id},abc,2026-01-01\n"))
            .collect::<String>()
    };
    let first = db.file("first.csv", format!("id,code,due\n{}", good(1..1000)));
    // The server refuses the first in a binary chunk and the second in a text chunk.
    let faults = [
        ("-1,toolong,2026-01-01", "code", "toolong"),
        ("-1,abc,2026-02-30", "due", "2026-02-30"),
    ];
    for (bad, column, value) in faults {
        let content = format!(
            "id,code,due\n-2,\"a\nb\",\n{}{bad}\n{}",
            good(1000..61_000),
            good(61_000..91_000)
        );
        let files = Files::new([first.clone(), db.file("second.csv", content)]);
        for mode in [
            Mode::append(),
            Mode::overwrite(),
            Mode::upsert(["id"]),
            Mode::sync(["id"]),
        ] {
            let outcome = write(&db, t(), mode, files.clone()).await;
            assert_error(
                outcome,
                ErrorKind::InvalidInput,
                &["second.csv, line 60004", column, value],
            );
            assert_eq!(db.rows("t").await, ["(0,old,2000-01-01)"]);
        }
    }
}

#[tokio::test]
async fn a_null_in_a_required_column_is_the_tables_constraint() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (id int, title text NOT NULL)").await;
    assert_error(
        append(&db, "id,title\n1,\"\"\n2,\n").await,
        ErrorKind::Constraint,
        &["title"],
    );
    assert!(db.rows("t").await.is_empty());
}

#[tokio::test]
async fn a_broken_file_writes_nothing() {
    let late = format!("a,b\n{}3", "1,2\n".repeat(100_000));
    let overlong = format!("a,{}\n1,2\n", "b".repeat(64));
    let cases: [(&[u8], &[&str]); 10] = [
        (b"", &["in.csv", "empty"]),
        (b"a,b\n1,2\n3\n", &["in.csv, line 3", "1 field"]),
        (b"a,b\n1,2\n3,4,5\n", &["in.csv, line 3", "3 fields"]),
        (b"a,b\n1,2\n3,\"open\n4,5\n", &["in.csv, line 3", "cut off"]),
        (b"a,b\n1,\"x\"y\n", &["in.csv, line 2", "closing quote"]),
        (
            b"a,b\n1,2\n3,x\0y\n",
            &["in.csv, line 3", "column \"b\"", "NUL"],
        ),
        (b" , \n1,2\n", &["in.csv, line 1", "blank"]),
        (b"a,b,a\n1,2,3\n", &["in.csv, line 1", "repeats"]),
        (overlong.as_bytes(), &["in.csv, line 1", "63 bytes"]),
        (late.as_bytes(), &["in.csv, line 100002", "cut off"]),
    ];
    let db = Db::new().await;
    db.sql("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (0, 'old')")
        .await;
    for (content, says) in cases {
        for target in [t(), t().recreate_table(), Target::new("fresh").unwrap()] {
            let outcome = write(&db, target, Mode::overwrite(), csv(&db, content)).await;
            assert_error(outcome, ErrorKind::InvalidInput, says);
        }
        assert_eq!(db.rows("t").await, ["(0,old)"]);
        assert_eq!(db.value("SELECT to_regclass('fresh')").await, "");
    }
}

#[tokio::test]
async fn a_missing_or_stray_file_fails_the_whole_input() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (a int, b int)").await;
    let good = db.file("good.csv", "a,b\n1,2\n");
    let cases: [(PathBuf, &[&str]); 2] = [
        (
            good.with_file_name("absent.csv"),
            &["cannot read", "absent.csv"],
        ),
        (
            db.file("stray.csv", "a,c\n1,2\n"),
            &["stray.csv", "\"b\" is missing", "\"c\" is extra"],
        ),
    ];
    for (other, says) in cases {
        let outcome = write(&db, t(), Mode::append(), Files::new([good.clone(), other])).await;
        assert_error(outcome, ErrorKind::InvalidInput, says);
    }
    assert!(db.rows("t").await.is_empty());
}

#[tokio::test]
async fn a_quote_inside_a_bare_field_is_kept_with_a_warning() {
    let db = Db::new().await;
    let report = append(&db, "part\nbolt\n5\" pipe\n").await.unwrap();
    assert!(
        matches!(report.warnings(), [only] if only.contains("in.csv, line 3")),
        "{report:?}"
    );
    assert_eq!(db.value("SELECT min(part) FROM t").await, "5\" pipe");
    assert!(
        append(&db, "part\nnut\n")
            .await
            .unwrap()
            .warnings()
            .is_empty()
    );
}
