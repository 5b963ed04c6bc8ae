//! Arrow IPC files, and Parquet files that differ or cannot be read.

use std::sync::Arc;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{ByteArrayType, Int32Type};
use parquet::encryption::encrypt::FileEncryptionProperties;
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use pgwright::ErrorKind::InvalidInput;
use pgwright::arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use pgwright::{Files, Mode};

use crate::harness::{Db, assert_error, load};

fn frame() -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let words: ArrayRef = Arc::new(StringArray::from(vec![Some("a"), None]));
    RecordBatch::try_from_iter([("id", ids), ("v", words)]).unwrap()
}

fn stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn feather(batch: &RecordBatch, compression: CompressionType) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(Some(compression));
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options.unwrap()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch, properties: Option<WriterProperties>) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

#[tokio::test]
async fn an_arrow_file_or_stream_keeps_its_types_whatever_it_is_called() {
    let db = Db::new().await;
    let forms = [
        ("a.arrows", stream(&frame())),
        ("piped", stream(&frame())),
        ("a.feather", feather(&frame(), CompressionType::LZ4_FRAME)),
        ("a.bin", feather(&frame(), CompressionType::ZSTD)),
    ];
    for (name, bytes) in forms {
        db.send(&load(Mode::overwrite()), db.saved(name, bytes))
            .await
            .expect(name);
        assert_eq!(db.columns("t").await, "id integer, v text");
        assert_eq!(db.rows("t").await, ["(1,a)", "(2,)"]);
    }
}

#[tokio::test]
async fn arrow_that_is_cut_anywhere_or_goes_on_writes_nothing() {
    let db = Db::with("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (0, 'old')").await;
    let writer = db.writer().await;
    let overwrite = load(Mode::overwrite());
    for whole in [stream(&frame()), feather(&frame(), CompressionType::ZSTD)] {
        for length in (0..whole.len())
            .step_by(32)
            .chain([whole.len() - 8, whole.len() - 1])
        {
            let cut = writer
                .write(&overwrite, db.saved("a.arrow", &whole[..length]))
                .await;
            assert_error(cut, InvalidInput, &["a.arrow", "cut off"]);
        }
    }
    let twice = writer
        .write(&overwrite, db.saved("a.arrow", stream(&frame()).repeat(2)))
        .await;
    assert_error(twice, InvalidInput, &["more follows"]);
    assert_eq!(db.rows("t").await, ["(0,old)"]);
}

#[tokio::test]
async fn a_union_takes_every_column_and_the_wider_integer() {
    let db = Db::new().await;
    let large: ArrayRef = Arc::new(Int64Array::from(vec![1 << 40]));
    let later = RecordBatch::try_from_iter([("n", large.clone()), ("id", large)]).unwrap();
    let paths = [
        db.file("a.parquet", parquet(&frame(), None)),
        db.file("b.parquet", parquet(&later, None)),
        db.file("empty.parquet", ""),
    ];
    let append = load(Mode::append());
    let files = Files::new(paths).file_column("file");
    assert_error(
        db.send(&append, files.clone()).await,
        InvalidInput,
        &["b.parquet", "--union-by-name"],
    );
    db.send(&append, files.union_by_name()).await.unwrap();
    assert_eq!(
        db.columns("t").await,
        "id bigint, v text, n bigint, file text"
    );
    assert_eq!(
        db.select("SELECT id, v, n, right(file, 9) FROM t").await,
        [
            "(1,a,,a.parquet)",
            "(1099511627776,,1099511627776,b.parquet)",
            "(2,,,a.parquet)"
        ]
    );
}

#[tokio::test]
async fn an_encrypted_file_is_called_that() {
    let db = Db::new().await;
    for has_plain_footer in [false, true] {
        let encryption =
            FileEncryptionProperties::builder(vec![7; 16]).with_plaintext_footer(has_plain_footer);
        let properties = WriterProperties::builder()
            .with_file_encryption_properties(encryption.build().unwrap());
        let files = db.saved("locked", parquet(&frame(), Some(properties.build())));
        assert_error(
            db.send(&load(Mode::append()), files).await,
            InvalidInput,
            &["is encrypted"],
        );
    }
}

#[tokio::test]
async fn a_variant_is_refused_unless_it_is_excluded() {
    let schema = "message m { required int32 id; required group v (VARIANT) { required binary metadata; required binary value; } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut id = group.next_column().unwrap().unwrap();
    id.typed::<Int32Type>()
        .write_batch(&[1], None, None)
        .unwrap();
    id.close().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        column
            .typed::<ByteArrayType>()
            .write_batch(&[vec![1, 0, 0].into()], None, None)
            .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();

    let db = Db::new().await;
    let files = db.saved("v.parquet", writer.into_inner().unwrap());
    let append = load(Mode::append());
    assert_error(
        db.send(&append, files.clone()).await,
        InvalidInput,
        &["\"v\"", "VARIANT", "--exclude"],
    );
    db.send(&append.exclude(["v"]), files).await.unwrap();
    assert_eq!(db.rows("t").await, ["(1)"]);
}

#[tokio::test]
async fn a_value_past_the_limit_is_refused_from_the_footer_alone() {
    let small = bytes::Bytes::from(parquet(&frame(), None));
    let mut footer = ParquetMetaDataReader::new()
        .parse_and_finish(&small)
        .unwrap()
        .into_builder();
    let mut group = footer.take_row_groups().remove(0).into_builder();
    for column in group.take_columns() {
        let huge = column
            .into_builder()
            .set_unencoded_byte_array_data_bytes(Some(2 << 30));
        group = group.add_column_metadata(huge.build().unwrap());
    }
    // It has no pages, so any attempt to read one would call it damaged.
    let mut file = b"PAR1".to_vec();
    let footer = footer
        .add_row_group(group.build().unwrap())
        .set_page_index(None)
        .build();
    ParquetMetaDataWriter::new(&mut file, &footer)
        .finish()
        .unwrap();

    let db = Db::new().await;
    let refused = db
        .send(&load(Mode::append()), db.saved("huge.parquet", file))
        .await;
    assert_error(
        refused,
        InvalidInput,
        &["huge.parquet", "limit of 1023 MiB"],
    );
}
