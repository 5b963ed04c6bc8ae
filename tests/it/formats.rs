//! JSON, compressed files, and folders.

use std::io::Write;
use std::path::PathBuf;

use pgwright::{ErrorKind, Files, Format, Mode, Report, Result};

use crate::harness::{Db, assert_error, counts, load};

async fn overwrite(db: &Db, files: Files) -> Result<Report> {
    db.writer()
        .await
        .write(&load(Mode::overwrite()), files)
        .await
}

fn file(db: &Db, name: &str, content: impl AsRef<[u8]>) -> Files {
    Files::new([db.file(name, content)])
}

#[tokio::test]
async fn json_reads_the_same_however_it_is_framed() {
    let one = r#"{"id": 9007199254740993, "n": 0.10, "tags": {"a": [1]}, "zip": "123"}"#;
    let two = r#"{"n": 2, "id": 2, "tags": "x", "ok": true}"#;
    let forms = [
        ("a.jsonl", format!("{one}\n\n{two}\n")),
        ("a.ndjson", format!("\u{feff}{one}\r\n{two}")),
        ("a.json", format!("[{one},{two}]")),
        (
            "a.json",
            format!("\n[\n  {},\n  {two}\n]\n", one.replace(", ", ",\n")),
        ),
        ("no extension", format!("{one}{two}")),
    ];
    let db = Db::new().await;
    for (name, content) in forms {
        db.sql("DROP TABLE IF EXISTS t").await;
        overwrite(&db, file(&db, name, content)).await.unwrap();
        assert_eq!(
            db.columns("t").await,
            "id bigint, n numeric, tags jsonb, zip text, ok boolean"
        );
        assert_eq!(
            db.rows("t").await,
            [
                r#"(2,2,"""x""",,t)"#,
                r#"(9007199254740993,0.10,"{""a"": [1]}",123,)"#
            ]
        );
    }
    assert_eq!(
        counts(&overwrite(&db, file(&db, "none.json", "[]")).await.unwrap()),
        (0, 0, 2)
    );
}

#[tokio::test]
async fn json_values_are_parsed_as_their_columns_types() {
    let db =
        Db::with("CREATE TABLE t (n int, s text, grid int[], words text[], j json, d date)").await;
    let row = concat!(
        r#"{"n": "7", "s": [1, 2], "grid": [[1, null], [3, 4]], "#,
        r#""words": ["a\"\\", "NULL"], "j": "1", "d": "2026-01-31"}"#
    );
    overwrite(&db, file(&db, "a.jsonl", row)).await.unwrap();
    let stored = db
        .value("SELECT concat_ws('|', n, s, grid, words[1], words[2] IS NULL, j, d) FROM t")
        .await;
    assert_eq!(stored, r#"7|[1, 2]|{{1,NULL},{3,4}}|a"\|f|"1"|2026-01-31"#);
    let bad: [(&str, &[&str]); 4] = [
        (r#"{"n": 1.5}"#, &["a.jsonl, line 3", "\"n\"", "1.5"]),
        (r#"{"s": "\u0000"}"#, &["line 3", "\"s\"", "u0000"]),
        (r#"{"n": 1, "n": 2}"#, &["line 3", "second value"]),
        (r#"{"n": 1"#, &["line 3", "cut off"]),
    ];
    for (line, words) in bad {
        assert_error(
            overwrite(&db, file(&db, "a.jsonl", format!("{row}\n\n{line}"))).await,
            ErrorKind::InvalidInput,
            words,
        );
    }
    assert_error(
        overwrite(&db, file(&db, "a.jsonl", row).delimiter(';')).await,
        ErrorKind::InvalidOptions,
        &["--delimiter"],
    );
    assert_eq!(db.rows("t").await.len(), 1);
}

#[cfg(feature = "compression")]
#[tokio::test]
async fn compressed_files_are_read_whole_or_refused() {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let db = Db::with("CREATE TABLE t (n int)").await;
    let files = [
        ("a.csv.gz", [gzip("n\n1\n"), gzip("2\n")].concat()),
        (
            "a.jsonl.zst",
            [zstd("{\"n\": 1}\n"), zstd("{\"n\": 2}\n")].concat(),
        ),
        ("a.gz", gzip("[{\"n\": 1}, {\"n\": 2}]")),
    ];
    for (name, packed) in files {
        overwrite(&db, file(&db, name, &packed)).await.unwrap();
        assert_error(
            overwrite(&db, file(&db, name, &packed[..packed.len() - 3])).await,
            ErrorKind::InvalidInput,
            &[name, "cut off"],
        );
        assert_eq!(db.rows("t").await, ["(1)", "(2)"]);
    }
}

#[tokio::test]
async fn folders_supply_columns() {
    let db = Db::new().await;
    let first = db.file(
        "env=prod/data/dt=2026-01-01/shop=a%2Fb/part-0.csv",
        "n\n1\n",
    );
    db.file(
        "env=prod/data/dt=2026-01-02/shop=__HIVE_DEFAULT_PARTITION__/part-0.tsv",
        "n\n2\n",
    );
    db.file("env=prod/data/_SUCCESS", "");
    let data: PathBuf = first.ancestors().nth(3).unwrap().into();
    overwrite(&db, Files::new([&data])).await.unwrap();
    assert_eq!(db.columns("t").await, "n bigint, dt date, shop text");
    assert_eq!(
        db.rows("t").await,
        ["(1,2026-01-01,a/b)", "(2,2026-01-02,)"]
    );
    overwrite(&db, Files::new([&first])).await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,2026-01-01,a/b)"]);

    db.file("env=prod/data/notes.md", "n\n3\n");
    assert_error(
        overwrite(&db, Files::new([&data])).await,
        ErrorKind::InvalidInput,
        &["notes.md", "--format"],
    );
    assert_error(
        overwrite(&db, Files::new([&data]).format(Format::Csv)).await,
        ErrorKind::InvalidInput,
        &["notes.md", "dt, shop"],
    );
    let mixed = Files::new([db.file("a.csv", "n\n1\n"), db.file("b.json", "[]")]);
    assert_error(
        overwrite(&db, mixed).await,
        ErrorKind::InvalidInput,
        &["b.json is JSON"],
    );
    let empty = Files::new([db.file("empty/_SUCCESS", "").parent().unwrap()]);
    assert_error(
        overwrite(&db, empty).await,
        ErrorKind::InvalidInput,
        &["empty"],
    );
}
