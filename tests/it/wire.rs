//! Snapshots of the SQL that each method sends, as a proxy sees it.

use pgwright::{Bulk, Load, Mode, Source, Strategy, Writer, col};

use crate::harness::proxy::Proxy;
use crate::harness::transcript::Transcript;
use crate::harness::{Db, load};

struct Row {
    id: i32,
    day: i32,
    v: &'static str,
}
pgwright::record!(Row { id, day, v });

const TABLE: &str = "
    CREATE TABLE t (id int, day int, v text, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
    INSERT INTO t VALUES (1, 1, 'old'), (2, 2, 'old')";

/// A new row for each of these pairs of an id and a day.
fn rows(keys: &[(i32, i32)]) -> Source<'static> {
    let row = |&(id, day)| Row { id, day, v: "new" };
    keys.iter().map(row).collect::<Vec<_>>().into()
}

/// A writer whose connections pass through a proxy.
struct Tap {
    db: Db,
    proxy: Proxy,
    writer: Writer,
}

impl Tap {
    async fn new(bulk: Bulk) -> Self {
        let db = Db::with(TABLE).await;
        let proxy = Proxy::to(db.url()).await;
        let writer = Writer::connect(proxy.url()).await.unwrap().bulk(bulk);
        Self { db, proxy, writer }
    }

    async fn write(&self, load: &Load, source: Source<'_>) -> Transcript {
        self.proxy.take_transcript();
        self.writer.write(load, source).await.unwrap();
        self.proxy.take_transcript()
    }

    /// Compares with the snapshot of this name.
    async fn assert_sent(&self, name: &str, transcript: &Transcript) {
        let mut text = String::new();
        for statement in &transcript.statements {
            if !statement.ran {
                text += "-- Prepared only:\n";
            }
            text += &abbreviate(statement.sql.trim());
            text += ";\n\n";
        }
        let text = self.without_oids(&without_hashes(&text)).await;
        insta::with_settings!({ omit_expression => true }, {
            insta::assert_snapshot!(name, text);
        });
    }

    /// Puts `<oid>` for each number that is the oid of a relation, or was that of one that a swap
    /// dropped.
    async fn without_oids(&self, text: &str) -> String {
        let first = "SELECT 't'::regclass::oid";
        let last = "SELECT max(oid) FROM pg_class";
        let first: u64 = self.db.value(first).await.parse().unwrap();
        let last: u64 = self.db.value(last).await.parse().unwrap();
        let words = text
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
        words
            .map(|word| str::from_utf8(word).unwrap())
            .map(|word| match word.parse() {
                Ok(number) if (first..=last).contains(&number) => "<oid>",
                _ => word,
            })
            .collect()
    }
}

/// Cuts a fixed catalog query down to one line: its opening comment if it has one, or else its two
/// ends.
fn abbreviate(sql: &str) -> String {
    let lines: Vec<&str> = sql.lines().collect();
    let [first, .., last] = lines[..] else {
        return sql.to_owned();
    };
    if first.starts_with("--") && sql.contains("pg_") {
        return format!("{first} [...]");
    }
    if first.starts_with("SELECT") && lines.len() > 10 && sql.contains("FROM pg_catalog.") {
        return format!("{first} [...] {last}");
    }
    sql.to_owned()
}

/// Numbers the load tables, in the order in which they first appear.
fn without_hashes(text: &str) -> String {
    const PREFIX: &str = "pgwright_load_";
    let mut text = text.to_owned();
    let mut count = 0;
    while let Some(start) = text.find(PREFIX) {
        let name = text[start..][..PREFIX.len() + 16].to_owned();
        count += 1;
        text = text.replace(&name, &format!("<load table {count}>"));
    }
    text
}

#[tokio::test]
async fn dml() {
    let tap = Tap::new(Bulk::Never).await;
    let upsert = load(Mode::upsert(["id", "day"]));
    let sent = tap.write(&upsert, rows(&[(1, 1), (3, 3)])).await;
    tap.assert_sent("dml", &sent).await;
    assert_eq!(
        tap.db.rows("t").await,
        ["(1,1,new)", "(2,2,old)", "(3,3,new)"]
    );
}

#[tokio::test]
async fn sync() {
    let tap = Tap::new(Bulk::Never).await;
    let sync = load(Mode::sync(["id", "day"]));
    let sent = tap.write(&sync, rows(&[(1, 1), (3, 1)])).await;
    let name = if tap.db.version() < 17 {
        "sync_15"
    } else {
        "sync_17"
    };
    tap.assert_sent(name, &sent).await;
    assert_eq!(tap.db.rows("t").await, ["(1,1,new)", "(3,1,new)"]);
}

#[tokio::test]
async fn direct_copy() {
    let tap = Tap::new(Bulk::Always).await;
    let overwrite = load(Mode::overwrite_where(col("day").eq(1)));
    let sent = tap.write(&overwrite, rows(&[(3, 1), (4, 1)])).await;
    tap.assert_sent("direct_copy", &sent).await;
    assert_eq!(
        tap.db.rows("t").await,
        ["(2,2,old)", "(3,1,new)", "(4,1,new)"]
    );
}

#[tokio::test]
async fn attach_routed_on_the_client() {
    let tap = Tap::new(Bulk::Always).await;
    let sent = tap
        .write(&load(Mode::append()), rows(&[(3, 3), (4, 3)]))
        .await;
    tap.assert_sent("attach_routed_on_the_client", &sent).await;
    assert_eq!(tap.db.rows("t_3").await, ["(3,3,new)", "(4,3,new)"]);
}

#[tokio::test]
async fn attach_moved_on_the_server() {
    let tap = Tap::new(Bulk::Always).await;
    let query = "SELECT id, 3 AS day, 'new' AS v FROM generate_series(3, 4) id";
    let sent = tap
        .write(&load(Mode::append()), Source::query(query, &[]))
        .await;
    tap.assert_sent("attach_moved_on_the_server", &sent).await;
    assert_eq!(tap.db.rows("t_3").await, ["(3,3,new)", "(4,3,new)"]);
}

#[tokio::test]
async fn swap() {
    let tap = Tap::new(Bulk::Always).await;
    let swap = load(Mode::overwrite_where(col("day").eq(1))).strategy(Strategy::Swap);
    let sent = tap.write(&swap, rows(&[(3, 1), (4, 1)])).await;
    tap.assert_sent("swap", &sent).await;
    assert_eq!(
        tap.db.rows("t").await,
        ["(2,2,old)", "(3,1,new)", "(4,1,new)"]
    );
}

#[tokio::test]
async fn large_upsert() {
    let tap = Tap::new(Bulk::Always).await;
    let upsert = load(Mode::upsert(["id", "day"]));
    let sent = tap.write(&upsert, rows(&[(1, 1), (3, 1)])).await;
    tap.assert_sent("large_upsert", &sent).await;
    assert_eq!(
        tap.db.rows("t").await,
        ["(1,1,new)", "(2,2,old)", "(3,1,new)"]
    );
}

#[tokio::test]
async fn repeated_small_write() {
    let tap = Tap::new(Bulk::Auto).await;
    let upsert = load(Mode::upsert(["id", "day"]));
    tap.write(&upsert, rows(&[(3, 1)])).await;
    let sent = tap.write(&upsert, rows(&[(1, 1)])).await;
    tap.assert_sent("repeated_small_write", &sent).await;
    assert_eq!(
        tap.db.rows("t").await,
        ["(1,1,new)", "(2,2,old)", "(3,1,new)"]
    );
}

#[tokio::test]
async fn a_delete_looks_again_only_if_a_key_has_matched_nothing() {
    let tap = Tap::new(Bulk::Auto).await;
    let delete = load(Mode::delete(["id", "day"]));
    // The first is staged, and the others are repeats.
    for (key, looks_again) in [((1, 1), false), ((1, 1), true), ((2, 2), false)] {
        let sent = tap.write(&delete, rows(&[key])).await;
        let mut statements = sent.statements.iter();
        let has_looked = statements.any(|statement| statement.sql.contains("HAVING count(*) > 0"));
        assert_eq!(has_looked, looks_again, "{key:?}");
    }
    assert_eq!(tap.db.rows("t").await, [""; 0]);
}
