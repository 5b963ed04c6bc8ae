//! For each type, what our encoders store equals what the server's text input stores.

use std::sync::Arc;

use chrono::DateTime;
use pgwright::arrow_array::types::*;
use pgwright::arrow_array::*;
use pgwright::{Mode, Source};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::harness::{Db, load};

const CASES: usize = 300;

/// The same values on every run.
fn sample<S: Strategy>(strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..CASES)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}

/// Writes `source`, whose columns are `id` and `v`, and compares each `v` with its text cast by the
/// server.
async fn agrees(db: &Db, ty: &str, source: Source<'_>, texts: &[String]) {
    db.sql(&format!(
        "DROP TABLE IF EXISTS t; CREATE TABLE t (id integer, v {ty})"
    ))
    .await;
    let written = db.writer().await.write(&load(Mode::append()), source).await;
    assert_eq!(
        written
            .unwrap_or_else(|error| panic!("{ty}: {error}"))
            .rows()
            .inserted(),
        texts.len() as u64
    );
    let differing = format!(
        "SELECT format('%s was stored as %s', given, v)
         FROM unnest($1::text[]) WITH ORDINALITY g (given, id)
         LEFT JOIN t USING (id) WHERE v::text IS DISTINCT FROM given::{ty}::text"
    );
    let rows = db
        .client()
        .await
        .query(&differing, &[&texts])
        .await
        .unwrap();
    assert_eq!(
        rows.iter().map(|row| row.get(0)).collect::<Vec<String>>(),
        [""; 0],
        "{ty}"
    );
}

#[tokio::test]
async fn text_is_stored_as_the_server_would_store_it() {
    let db = Db::new().await;
    let day = "(000[1-9]|[1-9][0-9]{3})-(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])";
    let clock = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?";
    let moment = format!("{day}([ T]{clock}(Z|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?)?");
    let number = r"[+-]?[0-9]{1,12}(\.[0-9]{4,12})?([eE][+-]?1?[0-9])?";
    let cases = [
        ("boolean", "true|FALSE|t|F|1|0"),
        ("smallint", "[+-]?[0-9]{1,4}"),
        ("integer", "[+-]?[0-9]{1,9}"),
        ("bigint", "[+-]?[0-9]{1,18}"),
        ("real", number),
        ("double precision", number),
        (
            "numeric",
            r"[+-]?[019]{1,40}(\.[019]{4,40})?(e-?[0-9]{1,2})?",
        ),
        ("numeric(40,3)", number),
        ("text", "[ -~é\t\n]{1,20}"),
        (
            "jsonb",
            r#"\{"[a-z]{0,3}": ?\[[1-9]\.[0-9]{1,30}, null\]\}"#,
        ),
        ("date", day),
        ("time", clock),
        ("timestamp", &moment),
        ("timestamptz", &moment),
        ("timestamptz(2)", &moment),
        ("uuid", "([0-9a-fA-F]{4}-?){7}[0-9a-f]{4}"),
        ("bytea", r"\\x([0-9a-fA-F]{2}){0,9}|[a-zé]{1,9}"),
    ];
    for (ty, pattern) in cases {
        let texts = sample(pattern);
        let rows = texts
            .iter()
            .zip(1..)
            .map(|(text, id)| format!("{id},\"{}\"\n", text.replace('"', "\"\"")));
        agrees(
            &db,
            ty,
            db.source(&format!("id,v\n{}", rows.collect::<String>())),
            &texts,
        )
        .await;
    }
}

/// Checks the binary encoder, and then the text that stands in for it.
async fn arrow_agrees(db: &Db, ty: &str, values: impl Array + 'static, texts: Vec<String>) {
    let ids = Int32Array::from_iter_values(1..=texts.len() as i32);
    let columns = [("id", Arc::new(ids) as ArrayRef), ("v", Arc::new(values))];
    agrees(
        db,
        ty,
        Source::arrow([RecordBatch::try_from_iter(columns.clone()).unwrap()]),
        &texts,
    )
    .await;

    // There is no binary encoder for a point.
    db.sql("ALTER TABLE t ADD p point").await;
    let nulls = ("p", Arc::new(NullArray::new(texts.len())) as ArrayRef);
    let batch = RecordBatch::try_from_iter(columns.into_iter().chain([nulls])).unwrap();
    let written = db
        .writer()
        .await
        .write(&load(Mode::append()), Source::arrow([batch]))
        .await;
    written.unwrap_or_else(|error| panic!("{ty}: {error}"));
    assert_eq!(
        db.select("SELECT v::text FROM t GROUP BY id, 1 HAVING count(*) <> 2")
            .await,
        [""; 0],
        "{ty}"
    );
}

async fn primitive<T: ArrowPrimitiveType>(
    db: &Db,
    ty: &str,
    values: impl Strategy<Value = T::Native>,
    text: impl Fn(T::Native) -> String,
) {
    let values = sample(values);
    let texts = values.iter().copied().map(text).collect();
    arrow_agrees(db, ty, PrimitiveArray::<T>::from_iter_values(values), texts).await;
}

#[tokio::test]
async fn arrow_numbers_are_stored_as_the_server_would_store_them() {
    let db = Db::new().await;
    primitive::<Int8Type>(&db, "smallint", any::<i8>(), |n| n.to_string()).await;
    primitive::<UInt16Type>(&db, "integer", any::<u16>(), |n| n.to_string()).await;
    primitive::<Int64Type>(&db, "bigint", any::<i64>(), |n| n.to_string()).await;
    primitive::<UInt64Type>(&db, "numeric(20,0)", any::<u64>(), |n| n.to_string()).await;
    primitive::<Float32Type>(&db, "real", prop::num::f32::ANY, |x| format!("{x:e}")).await;
    primitive::<Float64Type>(&db, "double precision", prop::num::f64::ANY, |x| {
        format!("{x:e}")
    })
    .await;
    for scale in [-5, -2, 0, 1, 3, 38] {
        let texts = sample("-?[0159]{1,38}");
        let array =
            Decimal128Array::from_iter_values(texts.iter().map(|text| text.parse().unwrap()));
        let texts = texts
            .iter()
            .map(|text| format!("{text}e{}", -scale))
            .collect();
        let array = array.with_precision_and_scale(38, scale).unwrap();
        arrow_agrees(&db, &format!("numeric(38,{scale})"), array, texts).await;
    }
    let texts = sample("-?[1-9][0-9]{0,75}");
    let array = Decimal256Array::from_iter_values(texts.iter().map(|text| text.parse().unwrap()));
    let texts = texts.iter().map(|text| format!("{text}e-10")).collect();
    arrow_agrees(&db, "numeric(76,10)", array, texts).await;
}

#[tokio::test]
async fn arrow_times_are_stored_as_the_server_would_store_them() {
    let db = Db::new().await;
    // Half of these lie exactly between two microseconds.
    let nanos = |range: std::ops::Range<i64>| range.prop_map(|n| n / 500 * 500);
    let clock = |n: i64| {
        let seconds = n.abs() / 1_000_000_000;
        let fraction = n.abs() % 1_000_000_000;
        let sign = if n < 0 { "-" } else { "" };
        format!(
            "{sign}{}:{}:{}.{fraction:09}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    };
    let stamp = |n| DateTime::from_timestamp_nanos(n).naive_utc().to_string();
    primitive::<TimestampNanosecondType>(&db, "timestamp", nanos(i64::MIN..i64::MAX), stamp).await;
    let stamp = |n| {
        DateTime::from_timestamp_millis(n)
            .unwrap()
            .naive_utc()
            .to_string()
    };
    primitive::<TimestampMillisecondType>(&db, "timestamp", -(1_i64 << 45)..1 << 47, stamp).await;
    let julian = |days: i32| format!("J{}", days + 2_440_588);
    primitive::<Date32Type>(&db, "date", -2_440_588..9_000_000, julian).await;
    primitive::<Time64NanosecondType>(&db, "time", nanos(0..86_400_000_000_000), clock).await;
    primitive::<Time32SecondType>(&db, "time", 0..86_400, |n| {
        clock(i64::from(n) * 1_000_000_000)
    })
    .await;
    primitive::<DurationNanosecondType>(&db, "interval", nanos(-(1 << 62)..1 << 62), clock).await;
    let spans = (-999..999, -999..999, nanos(-(1 << 50)..1 << 50));
    let spans =
        spans.prop_map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos));
    primitive::<IntervalMonthDayNanoType>(&db, "interval", spans, |span| {
        format!(
            "{} months {} days {}",
            span.months,
            span.days,
            clock(span.nanoseconds)
        )
    })
    .await;
}

#[tokio::test]
async fn arrow_strings_bytes_and_lists_are_stored_as_the_server_would_store_them() {
    let db = Db::new().await;
    let texts = sample("[ -~é\t\r\n]{0,30}");
    arrow_agrees(
        &db,
        "text",
        StringViewArray::from_iter_values(&texts),
        texts.clone(),
    )
    .await;

    let bytes = sample(any::<Vec<u8>>());
    let hex = |bytes: &Vec<u8>| {
        bytes
            .iter()
            .fold(r"\x".to_owned(), |text, byte| format!("{text}{byte:02x}"))
    };
    arrow_agrees(
        &db,
        "bytea",
        BinaryArray::from_iter_values(&bytes),
        bytes.iter().map(hex).collect(),
    )
    .await;

    let lists = sample(prop::collection::vec(
        prop::option::of(r#"[a"\\{}, ]{0,4}|NULL"#),
        0..4,
    ));
    let mut builder = builder::ListBuilder::new(builder::StringBuilder::new());
    builder.extend(lists.iter().cloned().map(Some));
    let item = |item: &Option<String>| {
        item.as_ref()
            .map_or("NULL".to_owned(), |text| format!("{text:?}"))
    };
    let texts = lists.iter().map(|list| {
        format!(
            "{{{}}}",
            list.iter().map(item).collect::<Vec<_>>().join(",")
        )
    });
    arrow_agrees(&db, "text[]", builder.finish(), texts.collect()).await;
}
