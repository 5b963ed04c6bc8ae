//! Short ways to write through the library and to look at the result.

use std::collections::BTreeSet;

use pgwright::{Bulk, Error, ErrorKind, Load, Mode, Report, Result, Source, Target, Writer};

use super::Db;
use super::proxy::Proxy;
use super::transcript::FastPath;

/// The table `t`.
pub fn t() -> Target {
    Target::new("t").unwrap()
}

/// A write of `mode` into `t`.
pub fn load(mode: Mode) -> Load {
    Load::new(t(), mode)
}

/// Rows inserted, updated and deleted.
pub fn counts(report: &Report) -> (u64, u64, u64) {
    let rows = report.rows();
    (rows.inserted(), rows.updated(), rows.deleted())
}

/// The written partitions, sorted, as `a=1,b=NULL`. One that is new ends in `+`.
pub fn written(report: &Report) -> Vec<String> {
    let mut written: Vec<String> = (report.partitions().iter())
        .map(|partition| {
            let pairs = partition
                .values()
                .map(|(column, value)| format!("{column}={}", value.unwrap_or("NULL")));
            pairs.collect::<Vec<_>>().join(",") + if partition.created() { "+" } else { "" }
        })
        .collect();
    written.sort();
    written
}

/// Asserts that `result` is an error of this kind whose message has all these words. Options are
/// spelt as flags.
#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(
    result: Result<T>,
    kind: ErrorKind,
    words: &[&str],
) -> Error {
    let error = result.expect_err("an error");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.message_with_flags().contains(word),
            "{word:?} is not in: {error}"
        );
    }
    error
}

/// Asserts that one of the report's warnings has all these words.
#[track_caller]
pub fn assert_warned(report: &Report, words: &[&str]) {
    let warnings = report.warnings();
    let has_all = |warning: &String| words.iter().all(|word| warning.contains(word));
    assert!(warnings.iter().any(has_all), "{words:?} in {warnings:#?}");
}

impl Db {
    /// A database in which `sql` has run.
    pub async fn with(sql: &str) -> Self {
        let db = Self::new().await;
        db.sql(sql).await;
        db
    }

    pub async fn writer(&self) -> Writer {
        Writer::connect(self.url()).await.expect("a writer")
    }

    /// Text that starts with SELECT as a query, and anything else as a CSV file.
    pub fn source(&self, data: &str) -> Source<'static> {
        #[cfg(feature = "files")]
        if !data.starts_with("SELECT ") {
            return Source::file(self.file(&format!("{}.csv", super::unique_name()), data));
        }
        Source::query(data, &[])
    }

    /// A file with this name and content, in the test's folder.
    #[cfg(feature = "files")]
    pub fn saved(&self, name: &str, content: impl AsRef<[u8]>) -> pgwright::Files {
        pgwright::Files::new([self.file(name, content)])
    }

    pub async fn send(&self, load: &Load, source: impl Into<Source<'_>>) -> Result<Report> {
        self.writer().await.write(load, source.into()).await
    }

    pub async fn try_write(&self, load: &Load, data: &str) -> Result<Report> {
        self.writer().await.write(load, self.source(data)).await
    }

    pub async fn write(&self, load: &Load, data: &str) -> Report {
        self.try_write(load, data)
            .await
            .unwrap_or_else(|error| panic!("{}: {error}\n{load:?}", error.kind()))
    }

    /// The same, with the fast paths that its SQL shows.
    pub async fn write_tapped(&self, load: &Load, data: &str) -> (Report, BTreeSet<FastPath>) {
        let proxy = Proxy::to(self.url()).await;
        let writer = Writer::connect(proxy.url()).await.unwrap().bulk(Bulk::Auto);
        let report = writer.write(load, self.source(data)).await.unwrap();
        (report, proxy.take_transcript().fast_paths())
    }

    /// Asserts that the write fails like this, and changes nothing.
    pub async fn refuses(&self, load: &Load, data: &str, kind: ErrorKind, words: &[&str]) {
        let before = self.state().await;
        assert_error(self.try_write(load, data).await, kind, words);
        assert_eq!(self.state().await, before);
    }

    /// Every relation of a user's, by identity, with its rows.
    pub async fn state(&self) -> Vec<String> {
        self.select(
            "SELECT oid, oid::regclass, relnatts, CASE relkind WHEN 'r' THEN
                 query_to_xml(format('SELECT r::text FROM %s r ORDER BY 1', oid::regclass), false, true, '')::text END
             FROM pg_class WHERE relpersistence <> 't'
             AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema', 'pg_toast', 'pgwright')",
        )
        .await
    }

    /// The names and types of a table's columns, as in CREATE TABLE.
    pub async fn columns(&self, table: &str) -> String {
        self.value(&format!(
            "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped"
        ))
        .await
    }

    /// How many partitions hold rows of the table.
    pub async fn leaves(&self, table: &str) -> usize {
        self.value(&format!(
            "SELECT count(*) FROM pg_partition_tree('{table}') WHERE isleaf"
        ))
        .await
        .parse()
        .unwrap()
    }
}
