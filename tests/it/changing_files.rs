//! A file that changes under a write is never committed.

use std::fs;
use std::path::Path;
use std::time::Duration;

use pgwright::{ErrorKind, Mode, Source};

use crate::harness::{Db, assert_error, load};

const WAITING: &str = "SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'";

/// Each way for a file to change.
const CHANGES: [fn(&Path); 4] = [
    |path| {
        let file = fs::OpenOptions::new().write(true).open(path).unwrap();
        file.set_len(file.metadata().unwrap().len() - 4).unwrap();
    },
    |path| {
        let bytes = fs::read(path).unwrap();
        fs::write(path, [&bytes[..], &bytes[bytes.len() - 4..]].concat()).unwrap();
    },
    // These two keep the size and the time of modification.
    |path| rewrite(path, path),
    |path| {
        let new = path.with_file_name(".new");
        rewrite(path, &new);
        fs::rename(new, path).unwrap();
    },
];

fn rewrite(from: &Path, to: &Path) {
    let modified = from.metadata().unwrap().modified().unwrap();
    fs::write(to, fs::read(from).unwrap()).unwrap();
    let file = fs::OpenOptions::new().write(true).open(to).unwrap();
    file.set_modified(modified).unwrap();
}

fn forms() -> Vec<(&'static str, Vec<u8>)> {
    let csv = b"a,b\n1,2\n3,4\n";
    let mut forms = vec![("in.csv", csv.to_vec())];
    forms.push(("in.json", b"{\"a\": 1, \"b\": 2}\n    ".to_vec()));
    #[cfg(feature = "compression")]
    forms.push(("in.csv.zst", zstd::encode_all(&csv[..], 0).unwrap()));
    #[cfg(feature = "parquet")]
    {
        use arrow_array::{ArrayRef, Int32Array, RecordBatch};

        let column: ArrayRef = std::sync::Arc::new(Int32Array::from(vec![1, 3]));
        let rows = RecordBatch::try_from_iter([("a", column.clone()), ("b", column)]).unwrap();
        let mut writer =
            parquet::arrow::ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        forms.push(("in.parquet", writer.into_inner().unwrap()));
    }
    forms
}

#[tokio::test]
async fn a_file_that_changes_between_two_passes_is_refused() {
    let db = Db::with("CREATE TABLE other (n int)").await;
    let writer = db.writer().await;
    let blocker = db.client().await;
    // The server has to look at this clause, after the header is read and before the rows are.
    let load = load(Mode::merge(["a"]).update_if("EXISTS (SELECT FROM other)"));
    for (name, bytes) in forms() {
        for (number, change) in CHANGES.iter().enumerate() {
            let path = db.file(&format!("{name}.{number}/{name}"), &bytes);
            let given = if number % 2 == 0 {
                &path
            } else {
                path.parent().unwrap()
            };
            blocker
                .batch_execute("BEGIN; LOCK TABLE other")
                .await
                .unwrap();
            let meddle = async {
                while db.value(WAITING).await == "0" {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
                // A file system's clock ticks every few milliseconds.
                tokio::time::sleep(Duration::from_millis(20)).await;
                change(&path);
                blocker.batch_execute("COMMIT").await.unwrap();
            };
            let (result, ()) = tokio::join!(writer.write(&load, Source::file(given)), meddle);
            assert_error(
                result,
                ErrorKind::InvalidInput,
                &[name, "changed while it was read"],
            );
        }
    }
    assert_eq!(db.value("SELECT to_regclass('t')").await, "");
}

#[cfg(unix)]
#[tokio::test]
async fn a_folder_may_hold_only_files() {
    let db = Db::new().await;
    let other = db.file("in/a.csv", "a\n1\n").with_file_name("b.csv");
    let made = std::process::Command::new("mkfifo").arg(&other).status();
    assert!(made.unwrap().success());
    let folder = Source::file(other.parent().unwrap());
    let result = db.writer().await.write(&load(Mode::append()), folder).await;
    assert_error(result, ErrorKind::InvalidInput, &["b.csv is a pipe"]);
}
