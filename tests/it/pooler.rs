//! Writes through PgBouncer in transaction mode.

use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::FutureExt;
use pgwright::{ErrorKind, Mode, Source, Writer};

use crate::harness::pooler::Pooler;
use crate::harness::proxy::Proxy;
use crate::harness::{Db, assert_error, connect, load};
use crate::locks::until;

const TYPES: &str =
    "CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN small AS int CHECK (VALUE < 100)";
const TABLE: &str = "(id int, p int, m mood, s small, PRIMARY KEY (id, p)) PARTITION BY LIST (p)";

/// Holds all of the pooler's server connections at once, and looks at each.
async fn assert_clean(pooler: &Pooler, server_connections: usize) {
    let mut held = Vec::new();
    for _ in 0..server_connections {
        let client = connect(&pooler.url).await;
        client.batch_execute("BEGIN").await.unwrap();
        let left = "
            SELECT name FROM pg_settings WHERE source = 'session'
                AND name NOT IN ('TimeZone', 'application_name', 'client_encoding', 'DateStyle')
            UNION ALL SELECT relname::text FROM pg_class WHERE relnamespace = pg_my_temp_schema()
            UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
            UNION ALL SELECT statement FROM pg_prepared_statements";
        let rows = client.query_typed(left, &[]).await.unwrap();
        assert_eq!(
            rows.iter().map(|row| row.get(0)).collect::<Vec<&str>>(),
            [""; 0]
        );
        held.push(client);
    }
}

#[tokio::test]
async fn every_mode_works_from_several_processes() {
    let db = Db::with(TYPES).await;
    let Some(pooler) = Pooler::start(&db, 2) else {
        return;
    };
    for table in 0..4 {
        db.sql(&format!("CREATE TABLE t{table} {TABLE}")).await;
    }
    for (mode, rows, expected) in [
        ("append", "1,1,ok,1", &["(1,1,ok,1)"][..]),
        ("overwrite", "2,2,ok,2", &["(2,2,ok,2)"]),
        ("recreate-partition", "3,2,ok,3", &["(3,2,ok,3)"]),
        ("upsert --key id,p", "3,2,sad,4", &["(3,2,sad,4)"]),
        ("merge --key id", "4,3,ok,5", &["(3,2,sad,4)", "(4,3,ok,5)"]),
        ("sync --key id", "4,3,sad,6", &["(4,3,sad,6)"]),
    ] {
        let file = db.file("in.csv", format!("id,p,m,s\n{rows}\n"));
        let children = [0, 1, 2, 3].map(|table| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_pgwright"));
            command
                .args(["write", &format!("t{table}")])
                .arg(&file)
                .args(["--url", &pooler.url, "--mode"]);
            command
                .args(mode.split(' '))
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        });
        for (table, mut child) in children.into_iter().enumerate() {
            assert!(child.wait().unwrap().success(), "{mode}");
            assert_eq!(db.rows(&format!("t{table}")).await, expected, "{mode}");
        }
    }
    assert_clean(&pooler, 2).await;
}

#[tokio::test]
async fn a_failed_copy_parameters_and_a_batch_leave_nothing_behind() {
    let db = Db::with(&format!("{TYPES}; CREATE TABLE t {TABLE}")).await;
    let Some(pooler) = Pooler::start(&db, 1) else {
        return;
    };
    let writer = Writer::connect(&pooler.url).await.unwrap();
    let append = load(Mode::append());
    assert_error(
        writer
            .write(&append, db.source("id,p,m,s\n1,1,odd,1\n"))
            .await,
        ErrorKind::InvalidInput,
        &["odd"],
    );
    writer
        .write(&append, db.source("id,p,m,s\n1,1,ok,1\n"))
        .await
        .unwrap();
    assert_clean(&pooler, 1).await;

    let query = "SELECT $1::int AS id, 2 AS p, $2::text::mood AS m, 2::small AS s";
    writer
        .write(&append, Source::query(query, &[&2, &"sad"]))
        .await
        .unwrap();
    assert_clean(&pooler, 1).await;

    let mut batch = writer.batch().await.unwrap();
    batch
        .write(&append, db.source("id,p,m,s\n3,3,ok,100\n"))
        .await
        .unwrap_err();
    batch
        .write(
            &load(Mode::merge(["id"])),
            db.source("id,p,m,s\n3,3,ok,3\n"),
        )
        .await
        .unwrap();
    batch.commit().await.unwrap();
    assert_eq!(
        db.rows("t").await,
        ["(1,1,ok,1)", "(2,2,sad,2)", "(3,3,ok,3)"]
    );
    assert_clean(&pooler, 1).await;
}

/// Drops a write in the middle of a statement, and sees that the statement stops.
async fn drop_a_write(db: &Db, writer: &Writer) {
    let append = load(Mode::append());
    let sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    let has_begun = format!("({sleeping}) > 0");
    tokio::select! {
        result = writer.write(&append, db.source("SELECT 1 AS n FROM pg_sleep(60)")) => panic!("{result:?}"),
        () = until(db, &has_begun) => {}
    }
    // A caller who stops waiting stops nothing else.
    let _ = writer.settle().now_or_never();
    writer.settle().await;
    assert_eq!(db.value(sleeping).await, "0");
}

#[tokio::test]
async fn a_dropped_write_is_cancelled() {
    for servers in [1, 2] {
        let db = Db::with("CREATE TABLE t (n int)").await;
        let Some(pooler) = Pooler::start(&db, servers) else {
            return;
        };
        let writer = if servers == 1 {
            Writer::connect(&pooler.url).await.unwrap()
        } else {
            let manager =
                deadpool_postgres::Manager::new(pooler.url.parse().unwrap(), tokio_postgres::NoTls);
            Writer::from(deadpool_postgres::Pool::builder(manager).build().unwrap())
        };
        drop_a_write(&db, &writer).await;
        writer
            .write(&load(Mode::append()), db.source("SELECT 2 AS n"))
            .await
            .unwrap();
        assert_eq!(db.rows("t").await, ["(2)"]);
        assert_clean(&pooler, servers).await;
    }
}

/// PgBouncer 1.18 exits if the sender of a cancel request hangs up first.
#[tokio::test]
async fn a_cancel_request_stays_open_until_the_pooler_hangs_up() {
    let db = Db::with("CREATE TABLE t (n int)").await;
    let Some(pooler) = Pooler::start(&db, 2) else {
        return;
    };
    let proxy = Proxy::to(&pooler.url).await;
    proxy.linger_on_cancels(Duration::from_millis(1500));
    let writer = Writer::connect(proxy.url()).await.unwrap();
    drop_a_write(&db, &writer).await;
    let mut awaited = proxy.awaited_cancels();
    awaited.dedup();
    assert_eq!(awaited, [true]);
}
