//! What an error says of itself as data, and to a service's clients.

use pgwright::{Error, ErrorKind, Files, Maybe, Mode, OptionName, Source, record};
use serde_json::{Value, json};

use crate::harness::{Db, load};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, code varchar(3), day date)";

async fn refusal(db: &Db, source: impl Into<Source<'_>>) -> Error {
    let writer = db.writer().await;
    let written = writer.write(&load(Mode::append()), source.into()).await;
    written.unwrap_err()
}

/// The file's name, the line, the row and the column.
fn fields(error: &Error) -> String {
    let file = error.file().and_then(|path| path.rsplit('/').next());
    json!([file, error.line(), error.row(), error.column()]).to_string()
}

#[tokio::test]
async fn a_fault_in_a_second_file_has_its_line_there_and_its_row_in_the_input() {
    let db = Db::with(TABLE).await;
    let csv = db.file("a.csv", "id,code,day\n1,\"a\nb\",\n\n2,b,\n");
    let json = db.file(
        "a.json",
        r#"[{"id": 1, "code": "a"}, {"id": 2, "day": null}]"#,
    );
    let in_csv = [
        ("many,d,\n", r#"["b.csv",4,4,"id"]"#),
        ("4,long,\n", r#"["b.csv",4,4,"code"]"#),
        ("4,\0,\n", r#"["b.csv",4,4,"code"]"#),
        ("4,d,someday\n", r#"["b.csv",4,4,"day"]"#),
        ("4,d,03/04/2026\n", r#"["b.csv",4,4,"day"]"#),
        ("4,d,,more\n", r#"["b.csv",4,4,null]"#),
        ("4,\"d,\n", r#"["b.csv",4,4,null]"#),
    ];
    for (last, expected) in in_csv {
        let second = db.file("b.csv", format!("id,code,day\n3,\"c\nc\",\n{last}"));
        let error = refusal(&db, Files::new([&csv, &second])).await;
        assert_eq!(fields(&error), expected, "{error}");
    }
    let in_json = [
        ("{\"id\": 3}\n\n{\"id\": \"x\"}", r#"["b.json",3,4,"id"]"#),
        (r#"{"id": 3} {"id": 4, "id": 5}"#, r#"["b.json",1,4,"id"]"#),
        ("{\"id\": 3}\n{\"id\" 4}", r#"["b.json",2,4,null]"#),
        ("{\"id\": 3}\n{\"id\": 4", r#"["b.json",2,4,null]"#),
        (r#"[{"id": 3}, {"id": "x"}]"#, r#"["b.json",null,4,"id"]"#),
    ];
    for (text, expected) in in_json {
        let error = refusal(&db, Files::new([&json, &db.file("b.json", text)])).await;
        assert_eq!(fields(&error), expected, "{error}");
    }

    let other_header = db.file("b.csv", "id,name\n3,c\n");
    let error = refusal(&db, Files::new([&csv, &other_header])).await;
    assert_eq!(fields(&error), r#"["b.csv",1,null,null]"#);
    let error = refusal(&db, Source::file(csv.with_file_name("gone.csv"))).await;
    assert_eq!(fields(&error), r#"["gone.csv",null,null,null]"#);
}

#[tokio::test]
async fn rows_are_counted_through_a_long_input() {
    let db = Db::with(TABLE).await;
    let rows: String = (1..=120_000).map(|id| format!("{id},abc,\n")).collect();
    for last in ["0,long,", "0,a,someday", "0"] {
        let csv = format!("id,code,day\n{rows}{last}\n");
        let error = refusal(&db, db.source(&csv)).await;
        assert_eq!((error.line(), error.row()), (Some(120_002), Some(120_001)));
    }
}

#[cfg(feature = "parquet")]
#[tokio::test]
async fn arrow_and_parquet_rows_have_no_line() {
    use std::sync::Arc;

    use parquet::arrow::ArrowWriter;
    use pgwright::arrow_array::{ArrayRef, RecordBatch, StringArray};

    let db = Db::with("CREATE TABLE t (code varchar(3))").await;
    let batch = |last: &str| {
        let codes: ArrayRef = Arc::new(StringArray::from(vec!["a", last]));
        RecordBatch::try_from_iter([("code", codes)]).unwrap()
    };
    let file = |name: &str, batch: RecordBatch| {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        db.file(name, writer.into_inner().unwrap())
    };
    for bad in ["long", "\0"] {
        let error = refusal(&db, Source::arrow([batch("b"), batch(bad)])).await;
        assert_eq!(fields(&error), r#"[null,null,4,"code"]"#, "{error}");
        let files = [file("a.parquet", batch("b")), file("b.parquet", batch(bad))];
        let error = refusal(&db, Files::new(files)).await;
        assert_eq!(fields(&error), r#"["b.parquet",null,4,"code"]"#, "{error}");
    }
}

#[tokio::test]
async fn rust_rows_and_queries_name_their_row_and_column() {
    struct Row {
        id: i32,
        code: Maybe<&'static str>,
    }
    record!(Row { id, code });
    let rows = |id, code| {
        let first = Row {
            id: 1,
            code: "a".into(),
        };
        [first, Row { id, code }]
    };
    let db = Db::with("CREATE TABLE t (id int, code varchar(3))").await;

    let error = refusal(&db, rows(2, "long".into())).await;
    assert_eq!(fields(&error), r#"[null,null,2,"code"]"#);
    assert_eq!(
        error.public_message(),
        r#"row 2 has a value that is too long in column "code""#
    );

    let error = refusal(&db, db.source("id,code\n1,a\n99999999999,b\n")).await;
    assert_eq!(
        error.public_message(),
        r#"row 2 has a value that is out of range in column "id""#
    );

    let error = refusal(&db, rows(2, Maybe::Unset)).await;
    assert_eq!(fields(&error), r#"[null,null,2,"code"]"#);
    assert_eq!(error.kind(), ErrorKind::InvalidOptions);
    assert_eq!(error.options(), [OptionName::Sparse]);

    let query = "SELECT 1 AS id, unnest(ARRAY['a', 'long']) AS code";
    let error = refusal(&db, db.source(query)).await;
    assert_eq!(fields(&error), r#"[null,null,2,"code"]"#);
}

#[tokio::test]
async fn the_public_message_names_the_constraint_and_no_value() {
    let db = Db::with(
        "CREATE TABLE t (email text CONSTRAINT one_each UNIQUE, n int NOT NULL CONSTRAINT small \
         CHECK (n < 10)); INSERT INTO t VALUES ('secret', 1)",
    )
    .await;
    let cases = [
        (
            "secret,2",
            Some("one_each"),
            r#"violates the unique constraint "one_each""#,
        ),
        (
            "secret2,50",
            Some("small"),
            r#"violates the check constraint "small""#,
        ),
        ("secret2,", None, r#"lacks a value in column "n""#),
        ("a,secret", None, r#"has an invalid value in column "n""#),
    ];
    for (row, constraint, ending) in cases {
        let error = refusal(&db, db.source(&format!("email,n\n{row}\n"))).await;
        assert!(error.to_string().contains("secret"), "{error}");
        assert_eq!(error.constraint(), constraint);
        let public = error.public_message();
        assert!(public.ends_with(ending), "{public}");
        assert!(
            !public.contains("secret") && !public.contains(".csv"),
            "{public}"
        );
    }
}

#[tokio::test]
async fn the_command_line_gives_every_field_in_json() {
    let db = Db::with(TABLE).await;
    db.file("a.csv", "id,code,day\n1,a,\nmany,b,\n");
    let output = db.command(["write", "t", "a.csv", "--json"]).output();
    let mut answer: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    answer["error"]["message"].take();
    let expected = json!({
        "kind": "invalid_input", "message": null, "file": "a.csv", "line": 3, "row": 2,
        "column": "id", "constraint": null, "sqlstate": "22P02",
    });
    assert_eq!(answer["error"], expected);
}
