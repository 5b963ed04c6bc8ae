//! Writes inside the caller's transaction.

use std::time::Duration;

use futures_util::stream;
use pgwright::tokio_postgres::{IsolationLevel, Transaction};
use pgwright::{ErrorKind, Load, Mode, Schema, Source, Status, col};

use crate::batch::Row;
use crate::harness::{Db, assert_error, counts, load, t};
use crate::modes::every_mode;

const OLD: &str = "CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old')";
const ODD_SETTINGS: &str = "SET TimeZone = 'Asia/Tokyo'; SET LOCAL DateStyle = 'German, DMY'; SET jit = on;
    SET LOCAL lock_timeout = '7s'; SET extra_float_digits = 0; SET standard_conforming_strings = off";

async fn value(transaction: &Transaction<'_>, query: &str) -> String {
    transaction.query_one(query, &[]).await.unwrap().get(0)
}

async fn settings(transaction: &Transaction<'_>) -> String {
    value(
        transaction,
        "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings",
    )
    .await
}

#[tokio::test]
async fn nothing_is_committed_until_the_caller_commits() {
    let db = Db::new().await;
    let mut client = db.client().await;
    for commits in [false, true] {
        let mut transaction = client.transaction().await.unwrap();
        for (id, mode) in (1..).zip(every_mode()) {
            let report = load(mode)
                .write_in(&mut transaction, [Row { id, v: "a" }])
                .await;
            if id == 5 {
                // The append made the table, with no key.
                assert_error(report, ErrorKind::UnsupportedTarget, &["merge"]);
            } else {
                assert_eq!(
                    report
                        .map(|report| (report.status(), counts(&report).0))
                        .unwrap(),
                    (Status::Pending, 1)
                );
            }
        }
        assert!(db.state().await.is_empty());
        if commits {
            transaction.commit().await
        } else {
            transaction.rollback().await
        }
        .unwrap();
    }
    assert_eq!(db.rows("t").await, ["(7,a)"]);
}

#[tokio::test]
async fn the_transaction_is_as_it_was_after_each_kind_of_error() {
    let db = Db::with(OLD).await;
    let mut client = db.client().await;
    let mut transaction = client.transaction().await.unwrap();
    transaction
        .batch_execute(&format!("{ODD_SETTINGS}; INSERT INTO t VALUES (2, 'mine')"))
        .await
        .unwrap();
    let before = settings(&transaction).await;
    let append = || load(Mode::append());
    for (load, input, kind) in [
        (append(), "id,v\nx,a", ErrorKind::InvalidInput),
        (append(), "id,w\n3,a", ErrorKind::SchemaMismatch),
        (
            Load::new(t().partition_by(["v"]), Mode::append()),
            "id,v\n3,a",
            ErrorKind::PartitionMismatch,
        ),
        (
            load(Mode::overwrite_where(col("id").eq(1))),
            "id,v\n3,a",
            ErrorKind::OutsidePredicate,
        ),
        (
            load(Mode::sync(["id"])),
            "id,v\n3,a\n3,b",
            ErrorKind::DuplicateKey,
        ),
        (load(Mode::sync(["id"])), "id,v\n,a", ErrorKind::NullKey),
        (
            load(Mode::overwrite()),
            "id,v\n3,a\n3,b",
            ErrorKind::Constraint,
        ),
        (
            load(Mode::upsert(["v"])),
            "id,v\n3,a",
            ErrorKind::UnsupportedTarget,
        ),
        (
            load(Mode::sync(["id"])).max_delete(1),
            "id,v\n3,a",
            ErrorKind::Guard,
        ),
        (
            load(Mode::append().key(["id"])),
            "id,v\n3,a",
            ErrorKind::InvalidOptions,
        ),
        (append(), "SELECT nope", ErrorKind::Database),
    ] {
        assert_error(
            load.write_in(&mut transaction, db.source(input)).await,
            kind,
            &[],
        );
        assert_eq!(settings(&transaction).await, before, "{kind:?}");
    }

    db.sql("BEGIN; INSERT INTO t VALUES (3, 'theirs')").await;
    let hasty = append().lock_timeout(Duration::from_millis(50));
    assert_error(
        hasty
            .write_in(&mut transaction, [Row { id: 3, v: "a" }])
            .await,
        ErrorKind::Conflict,
        &[],
    );
    db.sql("ROLLBACK").await;
    transaction
        .batch_execute("SET ROLE pg_read_all_data")
        .await
        .unwrap();
    assert_error(
        append()
            .write_in(&mut transaction, [Row { id: 3, v: "a" }])
            .await,
        ErrorKind::Permission,
        &[],
    );
    transaction.batch_execute("RESET ROLE").await.unwrap();

    append()
        .write_in(&mut transaction, [Row { id: 3, v: "new" }])
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,old)", "(2,mine)", "(3,new)"]);
}

#[tokio::test]
async fn input_is_utc_while_sql_and_settings_stay_the_callers() {
    let db = Db::with("CREATE TABLE t (id int, at timestamptz)").await;
    let mut client = db.client().await;
    let mut transaction = client.transaction().await.unwrap();
    transaction.batch_execute(ODD_SETTINGS).await.unwrap();
    let before = settings(&transaction).await;
    for input in [
        "id,at\n1,2026-01-01 12:00",
        "SELECT 2 AS id, timestamptz '2026-01-01 12:00' AS at",
    ] {
        load(Mode::append())
            .dry_run()
            .write_in(&mut transaction, db.source(input))
            .await
            .unwrap();
        load(Mode::append())
            .write_in(&mut transaction, db.source(input))
            .await
            .unwrap();
        assert_eq!(settings(&transaction).await, before);
    }
    transaction.commit().await.unwrap();
    assert_eq!(
        db.select("SELECT id, extract(hour FROM at) FROM t").await,
        ["(1,12)", "(2,3)"]
    );
    let next = client.transaction().await.unwrap();
    assert_eq!(
        [
            value(&next, "SHOW TimeZone").await,
            value(&next, "SHOW lock_timeout").await
        ],
        ["Asia/Tokyo", "0"]
    );
}

#[tokio::test]
async fn a_dropped_write_leaves_the_transaction_usable() {
    let db = Db::with(OLD).await;
    let mut client = db.client().await;
    let mut transaction = client.transaction().await.unwrap();
    let before = settings(&transaction).await;
    let overwrite = load(Mode::overwrite());
    let endless = Source::stream(stream::pending::<std::io::Result<Row>>());
    let write = overwrite.write_in(&mut transaction, endless);
    tokio::time::timeout(Duration::from_millis(200), write)
        .await
        .unwrap_err();
    assert_eq!(settings(&transaction).await, before);
    load(Mode::append())
        .write_in(&mut transaction, [Row { id: 2, v: "new" }])
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,old)", "(2,new)"]);
}

#[tokio::test]
async fn a_fixed_snapshot_allows_only_append_and_upsert() {
    let db = Db::with(OLD).await;
    let mut client = db.client().await;
    let begin = client
        .build_transaction()
        .isolation_level(IsolationLevel::RepeatableRead);
    let mut transaction = begin.start().await.unwrap();
    let refused = load(Mode::sync(["id"]))
        .write_in(&mut transaction, [Row { id: 2, v: "a" }])
        .await;
    assert_error(refused, ErrorKind::InvalidOptions, &["READ COMMITTED"]);
    load(Mode::append())
        .write_in(&mut transaction, [Row { id: 2, v: "a" }])
        .await
        .unwrap();
    load(Mode::upsert(["id"]))
        .write_in(&mut transaction, [Row { id: 1, v: "b" }])
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,b)", "(2,a)"]);
}

#[tokio::test]
async fn a_pooled_transaction_works_and_every_future_is_send() {
    let db = Db::new().await;
    let writer = db.writer().await;
    let task = tokio::spawn(async move {
        let target = t().partition_by(["v"]);
        let schema = Schema::of::<Row>();
        let append = Load::new(target.clone(), Mode::append());
        writer.ensure_table(&append, &schema).await?;
        writer
            .ensure_partitions(&target, [Row { id: 0, v: "a" }])
            .await?;
        writer.plan(&append, [Row { id: 0, v: "a" }]).await?;
        writer.script(&append, [Row { id: 0, v: "a" }]).await?;
        writer.view("v", "TABLE t").await?;
        writer.describe("t").await?;
        writer.migrate().await?;
        let mut subscriber = writer.subscribe("s", ["t"]).await?;
        let mut batch = writer.batch().await?;
        batch.write(&append, [Row { id: 1, v: "a" }]).await?;
        batch.commit().await?;
        subscriber.claim().await?.unwrap().fail(&"later").await?;

        let mut client = writer.pool().get().await.unwrap();
        let mut transaction = client.transaction().await?;
        let misread = transaction
            .query_one("SELECT 1", &[])
            .await?
            .try_get::<_, bool>(0)
            .unwrap_err();
        assert!(!pgwright::Error::from(misread).is_retryable());
        append
            .plan_in(&mut transaction, [Row { id: 0, v: "a" }])
            .await?;
        append
            .script_in(&mut transaction, [Row { id: 0, v: "a" }])
            .await?;
        append
            .write_in(
                &mut transaction,
                [Row { id: 2, v: "a" }, Row { id: 3, v: "b" }],
            )
            .await?;
        transaction.commit().await?;
        writer.write(&append, [Row { id: 4, v: "b" }]).await
    });
    task.await.unwrap().unwrap();
    assert_eq!(db.rows("v").await, ["(1,a)", "(2,a)", "(3,b)", "(4,b)"]);
}
