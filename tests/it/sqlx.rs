//! Writes inside a sqlx transaction.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use pgwright::postgres_types::{FromSql, ToSql};
use pgwright::{ErrorKind, Load, Mode, Report, Source, Status};
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, Executor, PgConnection, Row as _};

use crate::harness::pooler::Pooler;
use crate::harness::{Db, assert_error, counts, load, t};

const OLD: &str =
    "CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old'), (2, 'old')";
const ROWS: &str = "SELECT coalesce(string_agg(t::text, '' ORDER BY id), '') FROM t";
const MOODS: &str = r#"CREATE SCHEMA app; CREATE TYPE app."Mood" AS ENUM ('Glad', 'Sad');
    CREATE TABLE t (id bigint PRIMARY KEY, mood app."Mood", moods app."Mood"[], tags text[])"#;

struct Row {
    id: i64,
    v: &'static str,
}
pgwright::record!(Row { id, v });

#[derive(Clone, Copy, Debug, PartialEq, FromSql, ToSql)]
enum Mood {
    Glad,
    Sad,
}

struct Feeling {
    id: i64,
    mood: Mood,
    moods: Vec<Mood>,
    tags: Option<Vec<&'static str>>,
}
pgwright::record!(Feeling {
    id,
    mood,
    moods,
    tags
});

fn feeling(id: i64, mood: Mood) -> [Feeling; 1] {
    [Feeling {
        id,
        mood,
        moods: vec![mood, Mood::Sad],
        tags: Some(vec!["a b"]),
    }]
}

async fn connect(db: &Db) -> PgConnection {
    PgConnection::connect(db.url()).await.unwrap()
}

/// It prepares nothing.
async fn value(connection: &mut PgConnection, query: &str) -> String {
    let row = connection.fetch_one(query).await.unwrap();
    row.get_unchecked(0)
}

async fn rows(connection: &mut PgConnection) -> String {
    value(connection, ROWS).await
}

#[tokio::test]
async fn each_mode_does_what_it_does_through_tokio_postgres() {
    let db = Db::with(OLD).await;
    let mut connection = connect(&db).await;
    let mut client = db.client().await;
    let input = || [Row { id: 3, v: "old" }, Row { id: 4, v: "new" }];
    for mode in [
        Mode::append(),
        Mode::overwrite(),
        Mode::overwrite_where(pgwright::Predicate::sql("id > 1")),
        Mode::recreate_partition().key(["v"]),
        Mode::upsert(["id"]),
        Mode::merge(["id"]),
        Mode::sync(["id"]),
        Mode::insert_new(["id"]),
        Mode::delete(["v"]),
    ] {
        let load = load(mode);
        let mut theirs = client.transaction().await.unwrap();
        let expected = load.write_in(&mut theirs, input()).await.unwrap();
        let expected_rows: String = theirs.query_one(ROWS, &[]).await.unwrap().get(0);
        theirs.rollback().await.unwrap();

        // A repeated write may take another path.
        for _ in 0..2 {
            let mut transaction = connection.begin().await.unwrap();
            let report = load.write_in_sqlx(&mut transaction, input()).await.unwrap();
            assert_eq!(report.status(), Status::Pending);
            assert_eq!(counts(&report), counts(&expected), "{load:?}");
            assert_eq!(rows(&mut transaction).await, expected_rows, "{load:?}");
            transaction.rollback().await.unwrap();
        }
    }
    assert_eq!(db.rows("t").await, ["(1,old)", "(2,old)"]);
}

#[tokio::test]
async fn a_spawned_task_copies_a_large_input_into_new_partitions() {
    let db = Db::new().await;
    let mut connection = connect(&db).await;
    let task = tokio::spawn(async move {
        let load = Load::new(t().partition_by(["v"]), Mode::upsert(["id", "v"]));
        let mut transaction = connection.begin().await.unwrap();
        let first = [Row { id: 0, v: "even" }];
        load.write_in_sqlx(&mut transaction, first).await.unwrap();
        let row = |id| Row {
            id,
            v: if id % 2 == 0 { "even" } else { "odd" },
        };
        let many: Vec<Row> = (0..60_000).map(row).collect();
        let report = load.write_in_sqlx(&mut transaction, &many).await.unwrap();
        transaction.commit().await.unwrap();
        report
    });
    assert_eq!(counts(&task.await.unwrap()), (59_999, 0, 0));
    assert_eq!(db.value("SELECT count(*) FROM t").await, "60000");
    assert_eq!(db.leaves("t").await, 2);
}

#[tokio::test]
async fn repeated_writes_of_enums_and_arrays_do_not_fill_the_cache() {
    let db = Db::with(MOODS).await;
    let mut connection = connect(&db).await;
    connection.prepare("SELECT 'mine'").await.unwrap();
    let upsert = load(Mode::upsert(["id"]));
    let mut transaction = connection.begin().await.unwrap();
    for mood in [Mood::Glad, Mood::Sad, Mood::Glad] {
        let report = upsert.write_in_sqlx(&mut transaction, feeling(1, mood));
        let (inserted, updated, _) = counts(&report.await.unwrap());
        assert_eq!(inserted + updated, 1);
    }
    transaction.commit().await.unwrap();
    assert_eq!(db.rows("t").await, [r#"(1,Glad,"{Glad,Sad}","{""a b""}")"#]);
    // Ours, and those by which sqlx looks up types.
    assert!((1..=5).contains(&connection.cached_statements_size()));
}

#[tokio::test]
async fn rows_come_back_typed_also_after_the_table_is_made_again() {
    let db = Db::with(MOODS).await;
    let mut connection = connect(&db).await;
    let upsert = load(Mode::upsert(["id"])).returning(["id", "mood", "moods"]);
    for _ in 0..2 {
        let mut transaction = connection.begin().await.unwrap();
        let mut before = None;
        for mood in [Mood::Glad, Mood::Sad, Mood::Glad] {
            let write = upsert.write_in_sqlx(&mut transaction, feeling(1, mood));
            let report = write.await.unwrap();
            let [change] = report.changes() else {
                panic!("{report:?}");
            };
            let old = change.old_row().map(|old| old.get("mood").unwrap());
            assert_eq!(old, before);
            assert_eq!(change.get::<i64>("id").unwrap(), 1);
            assert_eq!(change.get::<Vec<Mood>>("moods").unwrap(), [mood, Mood::Sad]);
            before = Some(mood);
        }
        transaction.commit().await.unwrap();
        db.sql(&format!("DROP TABLE t; DROP SCHEMA app CASCADE; {MOODS}"))
            .await;
    }
}

#[tokio::test]
async fn a_query_takes_parameters_of_any_type() {
    let db = Db::with(MOODS).await;
    let mut connection = connect(&db).await;
    let mut transaction = connection.begin().await.unwrap();
    let append = load(Mode::append());
    let sql = r#"SELECT $1::bigint AS id, $2::app."Mood" AS mood, $3::app."Mood"[] AS moods,
        $4::text[] AS tags"#;
    let none = None::<Vec<String>>;
    let moods = vec![Mood::Sad];
    let query = Source::query(sql, &[&7_i64, &Mood::Glad, &moods, &none]);
    append.write_in_sqlx(&mut transaction, query).await.unwrap();
    for (query, words) in [
        (Source::query(sql, &[&7_i64]), "expected 4 parameters"),
        (Source::query("SELECT $1::int AS id", &[&"x"]), "$1"),
    ] {
        let result = append.write_in_sqlx(&mut transaction, query).await;
        assert_error(result, ErrorKind::InvalidOptions, &[words]);
    }
    assert_eq!(rows(&mut transaction).await, "(7,Glad,{Sad},)");
}

#[tokio::test]
async fn nothing_stays_prepared_behind_a_pooler() {
    let db = Db::with(MOODS).await;
    let Some(pooler) = Pooler::start(&db, 1) else {
        return;
    };
    let append = load(Mode::append());
    for (id, capacity) in [(1, 0), (2, 100), (3, 0)] {
        let options: PgConnectOptions = pooler.url.parse().unwrap();
        let options = options
            .statement_cache_capacity(capacity)
            .extra_float_digits(None);
        let mut connection = PgConnection::connect_with(&options).await.unwrap();
        let mut transaction = connection.begin().await.unwrap();
        let row = feeling(id, Mood::Glad);
        append.write_in_sqlx(&mut transaction, row).await.unwrap();
        let sql =
            r#"SELECT id + 10 AS id, $1::app."Mood" AS mood, moods, tags FROM t WHERE id = $2"#;
        let query = || Source::query(sql, &[&Mood::Sad, &id]);
        append
            .write_in_sqlx(&mut transaction, query())
            .await
            .unwrap();
        let again = append.write_in_sqlx(&mut transaction, query()).await;
        assert_error(again, ErrorKind::Constraint, &[]);
        let prepared = "SELECT count(*) FROM pg_prepared_statements";
        assert_eq!(value(&mut transaction, prepared).await, "0");
        transaction.commit().await.unwrap();
    }
    assert_eq!(db.rows("t").await.len(), 6);
}

#[tokio::test]
async fn the_transaction_goes_on_after_an_error() {
    let db = Db::with(OLD).await;
    db.sql(
        "CREATE DOMAIN short AS text CHECK (length(VALUE) < 5); ALTER TABLE t ALTER v TYPE short",
    )
    .await;
    let mut connection = connect(&db).await;
    let mut client = db.client().await;
    let append = load(Mode::append());
    let mut transaction = connection.begin().await.unwrap();
    let mine = "SET LOCAL lock_timeout = '7s'; INSERT INTO t VALUES (9, 'mine')";
    transaction.execute(mine).await.unwrap();
    // The second is refused in the middle of a COPY.
    for (id, v, code) in [(1, "new", "23505"), (3, "too long", "23514")] {
        let error = append.write_in_sqlx(&mut transaction, [Row { id, v }]);
        let error = error.await.unwrap_err();
        assert_eq!(error.sqlstate().unwrap().code(), code);
        let mut theirs = client.transaction().await.unwrap();
        let expected = append.write_in(&mut theirs, [Row { id, v }]).await;
        let expected = expected.unwrap_err();
        assert_eq!(error.kind(), expected.kind());
        assert_eq!(error.to_string(), expected.to_string());
    }
    let row = [Row { id: 3, v: "new" }];
    append.write_in_sqlx(&mut transaction, row).await.unwrap();
    assert_eq!(value(&mut transaction, "SHOW lock_timeout").await, "7s");
    transaction.commit().await.unwrap();
    assert_eq!(
        db.rows("t").await,
        ["(1,old)", "(2,old)", "(3,new)", "(9,mine)"]
    );
}

#[tokio::test]
async fn a_transaction_that_has_failed_stays_so() {
    let db = Db::with(OLD).await;
    let mut connection = connect(&db).await;
    let mut transaction = connection.begin().await.unwrap();
    transaction.execute("SELECT 1 / 0").await.unwrap_err();
    let append = load(Mode::append());
    let write = append.write_in_sqlx(&mut transaction, [Row { id: 3, v: "a" }]);
    assert_eq!(write.await.unwrap_err().sqlstate().unwrap().code(), "25P02");
    transaction.execute("DELETE FROM t").await.unwrap_err();
}

/// Drops the write when it waits for the server once more than `waits`.
async fn dropped_after(
    mut waits: usize,
    write: impl Future<Output = pgwright::Result<Report>>,
) -> bool {
    let mut write = pin!(write);
    poll_fn(|context| match write.as_mut().poll(context) {
        Poll::Ready(report) => Poll::Ready(report.map(|_| false).unwrap()),
        Poll::Pending if waits == 0 => Poll::Ready(true),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
    })
    .await
}

/// Drops a write at each point in turn. It must be undone, and the commit must tell the truth.
async fn drop_everywhere(source: fn() -> Source<'static>) {
    let db = Db::with("CREATE TABLE t (id bigint, v text)").await;
    let mut connection = connect(&db).await;
    let append = load(Mode::append());
    let mut first = connection.begin().await.unwrap();
    append.write_in_sqlx(&mut first, source()).await.unwrap();
    first.rollback().await.unwrap();
    let mut survived = 0;
    let mut waits = 0;
    let mut passes = 0;
    while passes == 0 || (survived <= 3 && passes < 20) {
        let mut transaction = connection.begin().await.unwrap();
        let mine = "INSERT INTO t VALUES (1, 'mine')";
        transaction.execute(mine).await.unwrap();
        let write = append.write_in_sqlx(&mut transaction, source());
        if !dropped_after(waits, write).await {
            // An answer that has come already needs no wait, so one pass may meet few points.
            transaction.rollback().await.unwrap();
            passes += 1;
            waits = 0;
            continue;
        }
        let is_committed = transaction.commit().await.is_ok();
        let expected: &[&str] = if is_committed { &["(1,mine)"] } else { &[] };
        assert_eq!(db.rows("t").await, expected, "after {waits} waits");
        survived += usize::from(is_committed);
        match connection.fetch_one("SELECT 'in step'").await {
            Ok(row) => assert_eq!(row.get::<&str, _>(0), "in step"),
            Err(_) => connection = connect(&db).await,
        }
        db.sql("DELETE FROM t").await;
        waits += 1;
    }
    assert!(survived > 3, "{survived}");
}

#[tokio::test]
async fn a_dropped_copy_is_undone() {
    drop_everywhere(|| Source::iter([Row { id: 2, v: "a" }])).await;
}

#[tokio::test]
async fn a_dropped_repeated_write_is_undone() {
    drop_everywhere(|| [Row { id: 2, v: "a" }].into()).await;
}

#[cfg(feature = "derive")]
mod manual {
    include!("manual/sqlx.in");

    #[tokio::test]
    async fn the_example_runs() {
        let page = include_str!("../../docs/sqlx.md");
        assert!(page.contains(include_str!("manual/sqlx.in")));
        let db = crate::harness::Db::with("CREATE TABLE audit (inserted bigint)").await;
        let pool = sqlx::PgPool::connect(db.url()).await.unwrap();
        let region = "eu".to_owned();
        place(&pool, &[Order { id: 1, region }]).await.unwrap();
        assert_eq!(db.rows("orders").await, ["(1,eu)"]);
        assert_eq!(db.rows("audit").await, ["(1)"]);
    }
}
