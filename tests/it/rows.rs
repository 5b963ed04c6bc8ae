//! Rust structs as the rows of a write.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use futures_util::{StreamExt, stream};
use pgwright::{ErrorKind, Load, Mode, Report, Result, Source, Target, Writer, record};
use rust_decimal::Decimal;

use crate::harness::{Db, assert_error};

async fn write<'a>(
    db: &Db,
    target: Target,
    mode: Mode,
    rows: impl Into<Source<'a>>,
) -> Result<Report> {
    Writer::connect(db.url())
        .await?
        .write(&Load::new(target, mode), rows.into())
        .await
}

async fn append<'a>(db: &Db, rows: impl Into<Source<'a>>) -> Result<Report> {
    write(db, t(), Mode::append(), rows).await
}

fn t() -> Target {
    Target::new("t").unwrap()
}

/// The columns of `t`, as CREATE TABLE would list them.
#[derive(Clone, Debug)]
struct Item {
    id: i64,
    name: String,
}
record!(Item { id, name });

fn item(id: i64) -> Item {
    Item {
        id,
        name: format!("item {id}"),
    }
}

/// Declares a record of optional fields with the column that each should get and a sample value.
macro_rules! samples {
    ($($field:ident: $rust:ty = $value:expr => $column:literal $printed:literal,)+) => {
        #[derive(Debug, Default, PartialEq)]
        struct Sample { $($field: Option<$rust>),+ }
        record!(Sample { $($field),+ });

        impl Sample {
            const COLUMNS: &[&str] = &[$(concat!(stringify!($field), " ", $column)),+];
            const PRINTED: &[(&str, &str)] = &[$((stringify!($field), $printed)),+];

            fn full() -> Self {
                Self { $($field: Some($value)),+ }
            }

            fn read(row: &tokio_postgres::Row) -> Self {
                Self { $($field: row.get(stringify!($field))),+ }
            }
        }
    };
}

samples! {
    flag: bool = true => "boolean" "t",
    small: i16 = i16::MIN => "smallint" "-32768",
    medium: i32 = i32::MAX => "integer" "2147483647",
    big: i64 = i64::MIN => "bigint" "-9223372036854775808",
    single: f32 = 0.1 => "real" "0.1",
    wide: f64 = f64::NEG_INFINITY => "double precision" "-Infinity",
    amount: Decimal = Decimal::new(-1_234_500, 3) => "numeric" "-1234.500",
    huge: Decimal = Decimal::MAX => "numeric" "79228162514264337593543950335",
    note: String = " Zoë\t\\N\r\n'🐘' ".into() => "text" " Zoë\t\\N\r\n'🐘' ",
    blank: String = String::new() => "text" "",
    blob: Vec<u8> = vec![0, 255] => "bytea" "\\x00ff",
    born: NaiveDate = "1899-12-31".parse().unwrap() => "date" "1899-12-31",
    alarm: NaiveTime = "23:59:59.999999".parse().unwrap()
        => "time without time zone" "23:59:59.999999",
    wall: NaiveDateTime = "2026-03-29T02:30:00.5".parse().unwrap()
        => "timestamp without time zone" "2026-03-29 02:30:00.5",
    utc: DateTime<Utc> = "1969-12-31T23:59:59Z".parse().unwrap()
        => "timestamp with time zone" "1969-12-31 23:59:59+00",
    zoned: DateTime<FixedOffset> = "2026-01-01T00:00:00+05:30".parse().unwrap()
        => "timestamp with time zone" "2025-12-31 18:30:00+00",
    clock: SystemTime = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400)
        => "timestamp with time zone" "1970-01-02 00:00:00+00",
    host: IpAddr = "2001:db8::1".parse().unwrap() => "inet" "2001:db8::1",
    counts: Vec<Option<i32>> = vec![Some(1), None] => "integer[]" "{1,NULL}",
    tags: Vec<String> = vec!["a,b".into(), "NULL".into()] => "text[]" "{\"a,b\",\"NULL\"}",
    prices: Vec<Decimal> = vec![Decimal::new(150, 2)] => "numeric[]" "{1.50}",
    days: Vec<NaiveDate> = Vec::new() => "date[]" "{}",
}

async fn assert_holds_the_samples(db: &Db) {
    let rows = db
        .client()
        .await
        .query("SELECT * FROM t ORDER BY flag", &[])
        .await
        .unwrap();
    assert_eq!(
        rows.iter().map(Sample::read).collect::<Vec<_>>(),
        [Sample::full(), Sample::default()]
    );
    for (column, printed) in Sample::PRINTED {
        assert_eq!(
            db.value(&format!("SELECT {column} FROM t WHERE flag"))
                .await,
            *printed,
            "{column}"
        );
    }
}

#[tokio::test]
async fn a_new_table_takes_the_natural_type_of_each_field() {
    let db = Db::new().await;
    let report = append(&db, [Sample::full(), Sample::default()])
        .await
        .unwrap();
    assert_eq!((report.rows().read(), report.rows().inserted()), (2, 2));
    assert_eq!(db.columns("t").await, Sample::COLUMNS.join(", "));
    assert_holds_the_samples(&db).await;
}

#[tokio::test]
async fn an_existing_table_takes_the_fields_in_any_order() {
    let db = Db::new().await;
    let reversed: Vec<_> = Sample::COLUMNS.iter().rev().copied().collect();
    db.sql(&format!("CREATE TABLE t ({})", reversed.join(", ")))
        .await;
    append(&db, [Sample::full(), Sample::default()])
        .await
        .unwrap();
    assert_holds_the_samples(&db).await;
}

#[tokio::test]
async fn every_type_survives_a_sync_unchanged() {
    let db = Db::new().await;
    let rows = [
        Sample::full(),
        Sample {
            big: Some(1),
            ..Sample::default()
        },
    ];
    write(&db, t(), Mode::sync(["big"]), &rows).await.unwrap();
    let counts = write(&db, t(), Mode::sync(["big"]), &rows)
        .await
        .unwrap()
        .rows();
    assert_eq!(
        (
            counts.unchanged(),
            counts.updated(),
            counts.inserted(),
            counts.deleted()
        ),
        (2, 0, 0, 0)
    );
}

#[tokio::test]
async fn slices_iterators_and_streams_write_alike() {
    let db = Db::new().await;
    let rows = vec![item(1), item(2)];
    let sources = [
        Source::from(&rows),
        Source::from(&rows[..]),
        Source::from(rows.clone()),
        Source::from([item(1), item(2)]),
        Source::iter(&rows),
        Source::iter((1..=2).map(item)),
        Source::stream(stream::iter(1..=2).then(|id| async move {
            tokio::task::yield_now().await;
            std::io::Result::Ok(item(id))
        })),
    ];
    for source in sources {
        assert_eq!(
            write(&db, t(), Mode::overwrite(), source)
                .await
                .unwrap()
                .rows()
                .inserted(),
            2
        );
        assert_eq!(db.rows("t").await, ["(1,\"item 1\")", "(2,\"item 2\")"]);
    }
}

#[tokio::test]
async fn no_rows_still_make_the_table() {
    let db = Db::new().await;
    assert_eq!(
        append(&db, Vec::<Item>::new()).await.unwrap().rows().read(),
        0
    );
    assert_eq!(db.columns("t").await, "id bigint, name text");
}

#[tokio::test]
async fn a_write_of_borrowed_rows_can_be_spawned() {
    let db = Db::new().await;
    let writer = Writer::connect(db.url()).await.unwrap();
    let task = tokio::spawn(async move {
        let load = Load::new(t(), Mode::append());
        let rows = vec![item(1)];
        writer.write(&load, &rows).await?;
        writer.write(&load, Source::iter(&rows)).await
    });
    task.await.unwrap().unwrap();
    assert_eq!(db.rows("t").await.len(), 2);
}

#[tokio::test]
async fn fields_can_be_renamed_typed_and_skipped() {
    struct Order<'a> {
        id: i32,
        r#type: &'a str,
        amount: Decimal,
        seen: std::time::Instant,
        token: &'a str,
    }
    record!(Order<'a> {
        id as "Order \"No\"", r#type: "varchar(5)", amount as "net": "DECIMAL(12, 2)", seen: skip,
        token: "uuid"
    });

    let db = Db::new().await;
    let seen = std::time::Instant::now();
    let token = "0000000000000000000000000000000A";
    let rows = [Order {
        id: 1,
        r#type: "web",
        amount: Decimal::new(15, 1),
        seen,
        token,
    }];
    for _first_and_later_run in 0..2 {
        append(&db, &rows).await.unwrap();
    }
    let expected = "Order \"No\" integer, type character varying(5), net numeric(12,2), token uuid";
    assert_eq!(db.columns("t").await, expected);
    assert_eq!(
        db.rows("t").await,
        ["(1,web,1.50,00000000-0000-0000-0000-00000000000a)"; 2]
    );
}

#[tokio::test]
async fn a_record_that_no_table_could_have_is_refused() {
    struct Twins {
        a: i32,
        b: i32,
    }
    record!(Twins { a as "twin", b as "twin" });
    struct Overlong {
        a: i32,
    }
    record!(Overlong { a as "a_name_of_sixty_four_bytes_which_postgres_would_cut_in_silence__" });
    struct Misspelt {
        a: i32,
    }
    record!(Misspelt { a: "intger" });
    struct Misfit {
        count: i32,
    }
    record!(Misfit { count: "date" });
    struct Skipped {
        a: i32,
    }
    record!(Skipped { a: skip });

    let db = Db::new().await;
    let cases = [
        (Source::from([Twins { a: 1, b: 2 }]), "twin"),
        (Source::from([Overlong { a: 1 }]), "a_name_of_sixty_four"),
        (Source::from([Misspelt { a: 1 }]), "intger"),
        (Source::from([Misfit { count: 1 }]), "count"),
        (Source::from([Skipped { a: 1 }]), "skips every field"),
    ];
    for (source, says) in cases {
        let error = append(&db, source).await.expect_err(says);
        assert!(
            error.to_string().contains(says),
            "wanted {says:?} in: {error}"
        );
        assert_eq!(db.value("SELECT to_regclass('t')").await, "");
    }
}

#[derive(Clone, Default)]
struct Strings<'a> {
    feeling: Option<&'a str>,
    token: Option<&'a str>,
    raw: Option<&'a str>,
    doc: Option<&'a str>,
    code: Option<&'a str>,
    padded: Option<&'a str>,
    note: Option<&'a str>,
}
record!(Strings<'a> { feeling, token, raw, doc, code, padded, note });

const STRINGS: &str = "CREATE TYPE mood AS ENUM ('sad', 'ok');
    CREATE TABLE t (feeling mood, token uuid, raw json, doc jsonb,
                    code varchar(3), padded char(3), note text)";

#[tokio::test]
async fn a_string_fits_enum_uuid_json_and_every_string_type() {
    let db = Db::new().await;
    db.sql(STRINGS).await;
    let full = Strings {
        feeling: Some("ok"),
        token: Some("{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}"),
        raw: Some("[1,  2]"),
        doc: Some(r#"{"b":1.50,"a":null}"#),
        code: Some("Zoë"),
        padded: Some("x"),
        note: Some("n"),
    };
    append(&db, [full, Strings::default()]).await.unwrap();
    assert_eq!(
        db.value(
            "SELECT concat_ws('|', feeling, token, raw, doc, code, padded) FROM t WHERE note = 'n'"
        )
        .await,
        r#"ok|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|[1,  2]|{"a": null, "b": 1.50}|Zoë|x  "#
    );
    assert_eq!(db.rows("t WHERE note IS NULL").await, ["(,,,,,,)"]);
}

#[tokio::test]
async fn a_bad_string_is_located_by_row_column_and_value() {
    let db = Db::new().await;
    db.sql(STRINGS).await;
    let none = Strings::default;
    let cases = [
        (
            Strings {
                token: Some("a0eebc99"),
                ..none()
            },
            "token",
            "a0eebc99",
        ),
        (
            Strings {
                feeling: Some("elated"),
                ..none()
            },
            "feeling",
            "elated",
        ),
        (
            Strings {
                raw: Some("[1,"),
                ..none()
            },
            "raw",
            "[1,",
        ),
        (
            Strings {
                doc: Some("{oops}"),
                ..none()
            },
            "doc",
            "oops",
        ),
        (
            Strings {
                code: Some("toolong"),
                ..none()
            },
            "code",
            "toolong",
        ),
        (
            Strings {
                note: Some("nul\0"),
                ..none()
            },
            "note",
            "nul",
        ),
    ];
    for (bad, column, value) in cases {
        let outcome = append(&db, [none(), none(), bad, none()]).await;
        assert_error(outcome, ErrorKind::InvalidInput, &["row 3", column, value]);
    }
    assert!(db.rows("t").await.is_empty());
}

#[tokio::test]
async fn a_bad_value_far_into_a_stream_keeps_its_row_number() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (id bigint, name varchar(10))").await;
    let outcome = append(&db, Source::iter((1..=120_000).map(item))).await;
    assert_error(
        outcome,
        ErrorKind::InvalidInput,
        &["row 100000", "name", "item 100000"],
    );
    assert!(db.rows("t").await.is_empty());
}

#[tokio::test]
async fn a_domain_counts_as_its_base_type_and_keeps_its_checks() {
    struct Stock<'a> {
        count: i32,
        price: Decimal,
        doc: &'a str,
        sizes: Vec<i32>,
    }
    record!(Stock<'a> { count, price, doc, sizes });

    let db = Db::new().await;
    db.sql(
        "CREATE DOMAIN positive AS int CONSTRAINT above_zero CHECK (VALUE > 0);
         CREATE DOMAIN few AS positive CHECK (VALUE < 10);
         CREATE DOMAIN cents AS numeric(6,2); CREATE DOMAIN document AS jsonb;
         CREATE DOMAIN ints AS int[];
         CREATE TABLE t (count few, price cents, doc document, sizes ints)",
    )
    .await;
    let stock = |count| Stock {
        count,
        price: Decimal::new(25, 1),
        doc: "[]",
        sizes: vec![4],
    };
    append(&db, [stock(9)]).await.unwrap();

    let error = append(&db, [stock(1), stock(0)]).await.unwrap_err();
    assert!(
        ["row 2", "above_zero"]
            .iter()
            .all(|words| error.to_string().contains(words)),
        "{error}"
    );
    assert_eq!(db.rows("t").await, ["(9,2.50,[],{4})"]);
}

#[tokio::test]
async fn the_elements_of_an_array_fit_as_single_values_do() {
    struct Lists<'a> {
        moods: Vec<Option<&'a str>>,
        tokens: Vec<&'a str>,
        docs: Vec<&'a str>,
        counts: Vec<i32>,
        codes: Vec<&'a str>,
    }
    record!(Lists<'a> { moods, tokens, docs, counts, codes });

    let db = Db::new().await;
    db.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
         CREATE TABLE t (moods mood[], tokens uuid[], docs jsonb[], counts positive[],
                         codes varchar(2)[])",
    )
    .await;
    let token = "00000000-0000-0000-0000-00000000000a";
    let moods = vec![Some("ok"), None];
    let tokens = vec![token];
    append(
        &db,
        [Lists {
            moods,
            tokens,
            docs: Vec::new(),
            counts: vec![1, 2],
            codes: vec!["ab"],
        }],
    )
    .await
    .unwrap();
    assert_eq!(
        db.value("SELECT concat_ws('|', moods, tokens, docs, counts, codes) FROM t")
            .await,
        format!("{{ok,NULL}}|{{{token}}}|{{}}|{{1,2}}|{{ab}}")
    );
}

struct Priced {
    id: i32,
    open: Decimal,
    fixed: Decimal,
}
record!(Priced {
    id,
    open,
    fixed: "numeric(12,2)"
});

fn priced() -> [Priced; 1] {
    [Priced {
        id: 7,
        open: Decimal::new(12_345, 3),
        fixed: Decimal::ONE,
    }]
}

#[tokio::test]
async fn a_decimal_with_no_stated_scale_fits_any_numeric() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (id int, open numeric(4,1), fixed numeric(12,2))")
        .await;
    append(&db, priced()).await.unwrap();
    assert_eq!(db.rows("t").await, ["(7,12.3,1.00)"]);

    db.sql("DROP TABLE t; CREATE TABLE t (id int, open numeric(2,1), fixed numeric(12,2))")
        .await;
    assert_error(
        append(&db, priced()).await,
        ErrorKind::InvalidInput,
        &["row 1", "open"],
    );
}

#[tokio::test]
async fn a_retyped_field_is_a_schema_mismatch_until_it_is_cast() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (id bigint, open float8, fixed numeric(12,3))")
        .await;
    let says = [
        "id",
        "integer",
        "bigint",
        "open",
        "double precision",
        "numeric(12,2)",
        "numeric(12,3)",
        "cast",
    ];
    assert_error(
        append(&db, priced()).await,
        ErrorKind::SchemaMismatch,
        &says,
    );
    assert!(db.rows("t").await.is_empty());

    write(&db, t().cast(), Mode::append(), priced())
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(7,12.345,1.000)"]);
}

#[tokio::test]
async fn a_string_is_not_parsed_as_a_number_or_a_date() {
    let db = Db::new().await;
    for retyped in ["integer", "date", "bytea", "text[]"] {
        db.sql(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint, name {retyped})"
        ))
        .await;
        assert_error(
            append(&db, [item(1)]).await,
            ErrorKind::SchemaMismatch,
            &["name", retyped],
        );
    }
}

#[tokio::test]
async fn a_missing_and_an_extra_field_are_both_listed() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (id bigint, title text)").await;
    assert_error(
        append(&db, [item(1)]).await,
        ErrorKind::SchemaMismatch,
        &["name", "title"],
    );
}

/// Several chunks of good rows, and then an error.
fn broken_stream() -> Source<'static> {
    let rows = (1..=100_000).map(|id| Ok(item(id)));
    Source::stream(stream::iter(
        rows.chain([Err(std::io::Error::other("the broker left"))]),
    ))
}

#[tokio::test]
async fn a_stream_that_fails_midway_writes_nothing() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t (id bigint PRIMARY KEY, name text); INSERT INTO t VALUES (0, 'old')")
        .await;
    let writer = Writer::connect(db.url()).await.unwrap();
    let loads = [
        Mode::append(),
        Mode::overwrite(),
        Mode::upsert(["id"]),
        Mode::sync(["id"]),
    ]
    .map(|mode| Load::new(t(), mode))
    .into_iter()
    .chain(
        [t().truncate_table(), t().recreate_table()]
            .map(|target| Load::new(target, Mode::append())),
    );
    for load in loads {
        let outcome = writer.write(&load, broken_stream()).await;
        assert!(
            outcome
                .as_ref()
                .unwrap_err()
                .source()
                .unwrap()
                .is::<std::io::Error>()
        );
        assert_error(
            outcome,
            ErrorKind::InvalidInput,
            &["row 100001", "the broker left"],
        );
        assert_eq!(db.rows("t").await, ["(0,old)"], "{load:?}");
    }
    writer
        .write(&Load::new(t(), Mode::append()), [item(1)])
        .await
        .unwrap();
    assert_eq!(db.rows("t").await.len(), 2);
}

#[tokio::test]
async fn a_failed_first_write_leaves_no_table() {
    let db = Db::new().await;
    let outcome = write(
        &db,
        Target::new("shop.t").unwrap(),
        Mode::append(),
        broken_stream(),
    )
    .await;
    assert_error(outcome, ErrorKind::InvalidInput, &["row 100001"]);
    assert_eq!(db.value("SELECT to_regnamespace('shop')").await, "");
}

#[tokio::test]
async fn an_error_from_the_streams_own_database_is_not_taken_for_ours() {
    let db = Db::new().await;
    let upstream = db.client().await;
    for state in ["22012", "23505", "40P01", "55P03"] {
        let raise = format!("DO $$ BEGIN RAISE 'upstream broke' USING ERRCODE = '{state}'; END $$");
        let cause = upstream.batch_execute(&raise).await.unwrap_err();
        let outcome = append(&db, Source::stream(stream::iter([Ok(item(1)), Err(cause)]))).await;
        assert_error(
            outcome,
            ErrorKind::InvalidInput,
            &["row 2: the stream failed", "upstream broke"],
        );
    }
}

#[tokio::test]
async fn a_long_stream_reaches_the_server_before_it_ends() {
    const ROWS: i64 = 64_000;
    let db = Db::new().await;
    let megabytes = async || {
        db.value("SELECT pg_database_size(current_database()) >> 20")
            .await
            .parse::<i64>()
            .unwrap()
    };
    let before = megabytes().await;
    let (tell, grown) = tokio::sync::oneshot::channel();
    let row = |id| {
        std::io::Result::Ok(Item {
            id,
            name: "x".repeat(1000),
        })
    };
    let last = stream::once(async {
        tell.send(megabytes().await - before).unwrap();
        row(ROWS)
    });
    let report = append(
        &db,
        Source::stream(stream::iter((1..ROWS).map(row)).chain(last)),
    )
    .await
    .unwrap();

    let grown = grown.await.unwrap();
    assert!(grown >= 16, "only {grown} MB of 64 had arrived");
    assert_eq!(report.rows().inserted(), ROWS as u64);
    assert_eq!(
        db.value("SELECT count(DISTINCT id) FROM t").await,
        ROWS.to_string()
    );
}
