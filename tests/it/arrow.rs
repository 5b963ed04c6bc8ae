//! Arrow batches and Parquet files as the rows of a write.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::stream;
use parquet::arrow::ArrowWriter;
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use pgwright::arrow_array::types::*;
use pgwright::arrow_array::*;
use pgwright::{ErrorKind, Files, Load, Mode, Report, Result, Source};

use crate::harness::{Db, assert_error, load, t};

macro_rules! batch {
    ($($name:ident: $array:expr),+ $(,)?) => {
        RecordBatch::try_from_iter_with_nullable([
            $((stringify!($name), Arc::new($array) as ArrayRef, true)),+
        ])
        .unwrap()
    };
}

async fn append(db: &Db, source: impl Into<Source<'_>>) -> Result<Report> {
    db.writer()
        .await
        .write(&load(Mode::append()), source.into())
        .await
}

fn parquet(db: &Db, name: &str, batch: &RecordBatch) -> PathBuf {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    db.file(name, writer.into_inner().unwrap())
}

fn ints(values: &[i32]) -> Int32Array {
    values.to_vec().into()
}

fn strings(values: &[&str]) -> StringArray {
    values.to_vec().into()
}

fn nested(lists: &[&[i32]]) -> ListArray {
    let mut builder =
        builder::ListBuilder::new(builder::ListBuilder::new(builder::Int32Builder::new()));
    builder.append_value(
        lists
            .iter()
            .map(|list| Some(list.iter().copied().map(Some))),
    );
    builder.finish()
}

#[tokio::test]
async fn every_layout_gives_its_type_and_its_value_when_sliced() {
    let lists = || [Some(vec![Some(7), Some(8)]), Some(vec![Some(1), None])];
    let entries =
        MapArray::new_from_strings(["x", "k\""].into_iter(), &ints(&[1, 2]), &[0, 1, 2]).unwrap();
    let fields =
        batch!(f: Float64Array::from(vec![0.0, f64::NAN]), d: Date32Array::from(vec![0, 1]));
    let batch = batch!(
        big: UInt64Array::from(vec![0, u64::MAX]),
        cents: Decimal32Array::from(vec![0, -5]).with_precision_and_scale(9, 2).unwrap(),
        word: DictionaryArray::<Int8Type>::from_iter(["z", "a"]),
        run: RunArray::<Int32Type>::from_iter(["z", "r"]),
        long: LargeStringArray::from(vec!["z", "b"]),
        xs: LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists()),
        pair: FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(lists(), 2),
        ms: TimestampMillisecondArray::from(vec![0, -1500]).with_timezone("Europe/Oslo"),
        map: entries,
        nested: StructArray::from(fields),
        nothing: NullArray::new(2),
    );
    let db = Db::new().await;
    append(&db, Source::arrow([batch.slice(1, 1)]))
        .await
        .unwrap();
    assert_eq!(
        db.columns("t").await,
        "big numeric(20,0), cents numeric(9,2), word text, run text, long text, xs integer[], \
         pair integer[], ms timestamp with time zone, map jsonb, nested jsonb, nothing text"
    );
    let query = "SELECT concat_ws('|', big, cents, word, run, long, xs, pair, ms, map, nested,
                 nothing) FROM t";
    let expected = concat!(
        "18446744073709551615|-0.05|a|r|b|{1,NULL}|{1,NULL}|1969-12-31 23:59:58.5+00|",
        r#"{"k\"": 2}|{"d": "1970-01-02", "f": "NaN"}"#
    );
    assert_eq!(db.value(query).await, expected);
}

#[tokio::test]
async fn lists_of_lists_are_json_unless_the_column_is_an_array() {
    let db = Db::with("CREATE TABLE t (a integer[], j jsonb)").await;
    let square = nested(&[&[1, 2], &[3, 4]]);
    let ragged = nested(&[&[1], &[]]);
    append(&db, Source::arrow([batch!(a: square, j: ragged.clone())]))
        .await
        .unwrap();
    assert_eq!(
        db.value("SELECT concat(a, j) FROM t").await,
        "{{1,2},{3,4}}[[1], []]"
    );
    let written = append(&db, Source::arrow([batch!(a: ragged.clone(), j: ragged)])).await;
    assert_error(written, ErrorKind::InvalidInput, &["row 1", "{{\"1\"},{}}"]);
}

#[tokio::test]
async fn a_stream_that_fails_or_changes_its_columns_writes_nothing() {
    let db = Db::with("CREATE TABLE t (n integer)").await;
    let good = batch!(n: ints(&[1, 2]));
    let source = |last| Source::arrow_stream(good.schema(), stream::iter([Ok(good.clone()), last]));
    assert_error(
        append(&db, source(Err("gone"))).await,
        ErrorKind::InvalidInput,
        &["row 3", "gone"],
    );
    let changed = source(Ok(batch!(n: strings(&["3"]))));
    assert_error(
        append(&db, changed).await,
        ErrorKind::InvalidInput,
        &["row 3", "n text", "n integer"],
    );
    append(&db, source(Ok(good.clone()))).await.unwrap();
    assert_eq!(db.rows("t").await, ["(1)", "(1)", "(2)", "(2)"]);
}

#[tokio::test]
async fn parquet_is_encoded_for_the_column_not_the_file() {
    let db = Db::with(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (n numeric(9,2), j jsonb, m mood)",
    )
    .await;
    let file = parquet(
        &db,
        "a.parquet",
        &batch!(n: ints(&[17]), j: strings(&["[1]"]), m: strings(&["ok"])),
    );
    assert_error(
        append(&db, Source::file(&file)).await,
        ErrorKind::SchemaMismatch,
        &["--cast"],
    );
    db.writer()
        .await
        .write(&Load::new(t().cast(), Mode::append()), Source::file(file))
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(17.00,[1],ok)"]);
}

#[tokio::test]
async fn parquet_dictionaries_of_any_type_give_their_values() {
    let db = Db::new().await;
    let coded = |values: ArrayRef| DictionaryArray::new(ints(&[1, 0]), values);
    let prices = Decimal128Array::from(vec![150, 275])
        .with_precision_and_scale(20, 2)
        .unwrap();
    let rows = batch!(
        price: coded(Arc::new(prices)),
        n: coded(Arc::new(ints(&[7, 8]))),
        s: coded(Arc::new(strings(&["a", "b"])))
    );
    append(&db, Source::file(parquet(&db, "a.parquet", &rows)))
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(1.50,7,a)", "(2.75,8,b)"]);
}

#[tokio::test]
async fn parquet_files_in_folders_are_one_input_in_any_column_order() {
    let db = Db::new().await;
    let first = parquet(
        &db,
        "in/dt=2026-01-01/a.parquet",
        &batch!(n: ints(&[1]), s: NullArray::new(1)),
    );
    parquet(
        &db,
        "in/dt=2026-01-02/a.parquet",
        &batch!(s: strings(&["x"]), n: ints(&[2])),
    );
    append(&db, Source::file(first.ancestors().nth(2).unwrap()))
        .await
        .unwrap();
    assert_eq!(db.columns("t").await, "n integer, s text, dt date");
    assert_eq!(db.rows("t").await, ["(1,,2026-01-01)", "(2,x,2026-01-02)"]);
}

#[tokio::test]
async fn a_bad_parquet_file_or_value_is_named() {
    let db = Db::with("CREATE TABLE t (s varchar(3))").await;
    let good = parquet(&db, "good.parquet", &batch!(s: strings(&["a"])));
    let mut long = vec!["a"; 9000];
    long.push("toolong");
    let cases = [
        (
            db.file("cut.parquet", &std::fs::read(&good).unwrap()[..40]),
            ["cut.parquet", "cut off"],
        ),
        (
            parquet(&db, "b.parquet", &batch!(s: ints(&[1]))),
            ["b.parquet", "integer here and text in"],
        ),
        (
            parquet(&db, "c.parquet", &batch!(x: strings(&["a"]))),
            ["c.parquet", "missing"],
        ),
        (
            parquet(&db, "d.parquet", &batch!(s: strings(&long))),
            ["d.parquet, row 9001, column", "toolong"],
        ),
    ];
    for (file, words) in cases {
        assert_error(
            append(&db, Files::new([&good, &file])).await,
            ErrorKind::InvalidInput,
            &words,
        );
    }
    assert_eq!(db.rows("t").await, [""; 0]);
}

#[tokio::test]
async fn types_that_only_parquet_has_arrive_whole() {
    let schema = "message m { required int96 ts; required fixed_len_byte_array(12) span (INTERVAL);
                  required fixed_len_byte_array(16) id (UUID); }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int96Type>()
        .write_batch(&[Int96::from(vec![1_600, 0, 5_373_484])], None, None)
        .unwrap();
    column.close().unwrap();
    for bytes in [[14, 3, 500].map(u32::to_le_bytes).concat(), vec![0xab; 16]] {
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<FixedLenByteArrayType>()
            .write_batch(&[bytes.into()], None, None)
            .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();

    let db = Db::new().await;
    append(
        &db,
        Source::file(db.file("a.parquet", writer.into_inner().unwrap())),
    )
    .await
    .unwrap();
    assert_eq!(
        db.value("SELECT concat_ws('|', ts, span, id) FROM t").await,
        "9999-12-31 00:00:00.000002|1 year 2 mons 3 days 00:00:00.5|\
         abababab-abab-abab-abab-abababababab"
    );
}
