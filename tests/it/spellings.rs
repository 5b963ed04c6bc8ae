//! Numbers and dates as people spell them.

use pgwright::{DateOrder, ErrorKind, Files, Mode, Report, Result};

use crate::harness::{Db, assert_error, load};

/// A file with the one column `v`.
fn csv(values: &[&str]) -> String {
    values.iter().fold("v\n".to_owned(), |file, value| {
        format!("{file}\"{value}\"\n")
    })
}

/// Writes to a new table `t`, made beforehand if a type is given.
async fn write(db: &Db, column: Option<&str>, files: Files) -> Result<Report> {
    db.sql("DROP TABLE IF EXISTS t").await;
    if let Some(column) = column {
        db.sql(&format!("CREATE TABLE t (v {column})")).await;
    }
    db.writer().await.write(&load(Mode::append()), files).await
}

fn files(db: &Db, values: &[&str]) -> Files {
    Files::new([db.file("in.csv", csv(values))])
}

async fn stored(db: &Db) -> String {
    db.value("SELECT string_agg(v::text, '|' ORDER BY v) FROM (SELECT DISTINCT v FROM t) AS s")
        .await
}

#[tokio::test]
async fn a_column_settles_its_spelling_with_one_warning() {
    let cases: [(&[&str], &str, &str); 7] = [
        (&["1,234", "\u{2212}0,5"], "numeric", "-0.5|1.234"),
        (&["1.234", "1.234.567"], "bigint", "1234|1234567"),
        (
            &["1,234", "12,34,567.80", "1'000", "+2", "3."],
            "numeric",
            "2|3|1000|1234|1234567.80",
        ),
        (
            &["03/04/2026", "31.01.2026", "2026-05-06"],
            "date",
            "2026-01-31|2026-04-03|2026-05-06",
        ),
        (&["3/4/26", "1/31/99"], "date", "1999-01-31|2026-03-04"),
        (
            &["01/01/2026", "2026/01/02", "Jan 3, 2026"],
            "date",
            "2026-01-01|2026-01-02|2026-01-03",
        ),
        (
            &["31-Jan-2026 1:05 PM"],
            "timestamp without time zone",
            "2026-01-31 13:05:00",
        ),
    ];
    let db = Db::new().await;
    for (values, kind, expected) in cases {
        for column in [Some(kind), None] {
            let report = write(&db, column, files(&db, values)).await.unwrap();
            assert_eq!(
                (db.columns("t").await, &*stored(&db).await),
                (format!("v {kind}"), expected)
            );
            assert!(
                matches!(report.warnings(), [only] if only.contains("line 2")),
                "{:?}",
                report.warnings()
            );
        }
    }
}

#[tokio::test]
async fn a_spelling_in_doubt_or_mixed_is_refused() {
    let cases: [(&[&str], &str, &[&str]); 6] = [
        (
            &["2026-01-01", "03/04/2026"],
            "date",
            &["line 3", "\"v\"", "03/04/2026", "--date-order"],
        ),
        (
            &["31/01/26"],
            "date",
            &["line 2", "2031-01-26", "--date-order"],
        ),
        (
            &["31/01/2026", "1/31/2026"],
            "date",
            &["line 2", "line 3", "the month first"],
        ),
        (
            &["5", "1,234"],
            "int",
            &["line 3", "\"v\"", "1,234", "--decimal"],
        ),
        (&["1.234", "1,234"], "numeric", &["line 3", "--decimal"]),
        (
            &["1.5", "1,5"],
            "numeric",
            &["line 2", "line 3", "a decimal comma"],
        ),
    ];
    let db = Db::new().await;
    for (values, kind, words) in cases {
        for column in [Some(kind), None] {
            assert_error(
                write(&db, column, files(&db, values)).await,
                ErrorKind::InvalidInput,
                words,
            );
        }
    }
}

#[tokio::test]
async fn an_option_decides_and_holds_every_value_to_it() {
    let db = Db::new().await;
    write(
        &db,
        None,
        files(&db, &["03/04/2026", "31/01/26"]).date_order(DateOrder::Dmy),
    )
    .await
    .unwrap();
    assert_eq!(stored(&db).await, "2026-01-31|2026-04-03");
    write(&db, None, files(&db, &["1.234"]).decimal(','))
        .await
        .unwrap();
    assert_eq!(
        (&*db.columns("t").await, &*stored(&db).await),
        ("v bigint", "1234")
    );
    let against = write(
        &db,
        Some("date"),
        files(&db, &["31/01/2026"]).date_order(DateOrder::Mdy),
    )
    .await;
    assert_error(
        against,
        ErrorKind::InvalidInput,
        &["line 2", "--date-order"],
    );
}

#[tokio::test]
async fn the_last_value_of_the_last_file_decides() {
    let db = Db::new().await;
    for (kind, early, last, expected) in [
        ("numeric", "1.234", "0,5", "0.5|1234"),
        ("date", "3/4/2026", "1/31/2026", "2026-01-31|2026-03-04"),
    ] {
        let paths = [
            db.file("a.csv", csv(&[early; 3])),
            db.file("b.csv", csv(&[early, last])),
        ];
        write(&db, Some(kind), Files::new(paths)).await.unwrap();
        assert_eq!(stored(&db).await, expected);
    }
}

#[tokio::test]
async fn plain_numbers_and_text_are_untouched() {
    let db = Db::new().await;
    for (column, value) in [
        (Some("numeric"), "1.234"),
        (None, "1.234"),
        (Some("text"), "1,234"),
        (Some("text"), "03/04/2026"),
        (None, "192.168.100.200"),
    ] {
        let report = write(&db, column, files(&db, &[value])).await.unwrap();
        assert_eq!((&*stored(&db).await, report.warnings().len()), (value, 0));
    }
}
