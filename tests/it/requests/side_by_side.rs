//! Repeated writes to different keys do not wait for each other, and still end as if serial.

use std::time::Duration;

use futures_util::future::join_all;
use pgwright::{Batch, ErrorKind, Load, Mode, Writer, col};

use super::{LINES, lines, unrepeated};
use crate::harness::{Db, assert_error, counts, load};

const KEY: [&str; 2] = ["order_id", "line"];

fn replacing(column: &str, values: &[i64]) -> Load {
    load(Mode::overwrite_where(col(column).is_in(values))).lock_timeout(Duration::from_secs(1))
}

/// A writer for which these loads are repeats.
async fn warmed(db: &Db, loads: &[&Load]) -> Writer {
    let writer = db.writer().await;
    for load in loads {
        writer.write(load, lines(&[])).await.unwrap();
    }
    writer
}

#[tokio::test]
async fn only_writers_of_the_same_group_wait() {
    let db = Db::with(&format!(
        "{LINES}; INSERT INTO t VALUES (1, 1, 0), (2, 1, 0), (3, 1, 0), (4, 1, 0)"
    ))
    .await;
    let brief = |mode| load(mode).lock_timeout(Duration::from_secs(1));
    let delete = brief(Mode::delete(KEY));
    let by_key = brief(Mode::recreate_partition().key(["order_id"]));
    let writer = warmed(
        &db,
        &[
            &replacing("order_id", &[]),
            &replacing("line", &[]),
            &delete,
            &by_key,
        ],
    )
    .await;

    let mut open = writer.batch().await.unwrap();
    open.write(&replacing("order_id", &[1, 9]), lines(&[(1, 2, 5)]))
        .await
        .unwrap();
    let emptied = writer
        .write(&replacing("order_id", &[2]), lines(&[]))
        .await
        .unwrap();
    assert_eq!(counts(&emptied), (0, 0, 1));
    writer.write(&by_key, lines(&[(3, 2, 5)])).await.unwrap();
    writer.write(&delete, lines(&[(4, 1, 0)])).await.unwrap();

    // Neither meets a row of the open batch, so only the locks on groups can hold them up.
    let same_group = writer.write(&by_key, lines(&[(9, 1, 0)]));
    let by_line = replacing("line", &[2]);
    let other_columns = writer.write(&by_line, lines(&[(8, 2, 0)]));
    for waiting in <[_; 2]>::from(tokio::join!(same_group, other_columns)) {
        assert_error(waiting, ErrorKind::Conflict, &["held by pid"]);
    }
    open.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,2,5)", "(3,2,5)"]);
}

async fn commit_once_awaited(db: &Db, batch: Batch) {
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
    while db.value(waiting).await == "0" {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    batch.commit().await.unwrap();
}

#[tokio::test]
async fn a_row_of_an_inheriting_table_does_not_stand_in_for_one_that_a_delete_missed() {
    let db = Db::with(&format!(
        "{LINES}; CREATE TABLE heir () INHERITS (t); INSERT INTO t VALUES (1, 1, 0); INSERT INTO heir VALUES (1, 1, 0)"
    ))
    .await;
    let writer = db.writer().await;
    let both = lines(&[(1, 1, 5), (1, 2, 5)]);
    let mut upsert = writer.batch().await.unwrap();
    upsert
        .write(&load(Mode::upsert(KEY)), both.clone())
        .await
        .unwrap();
    let delete = load(Mode::delete(KEY));
    let (report, ()) = tokio::join!(
        writer.write(&delete, both),
        commit_once_awaited(&db, upsert)
    );
    assert_eq!(counts(&report.unwrap()), (0, 0, 3));
}

#[tokio::test]
async fn a_delete_that_has_waited_for_an_upsert_takes_its_new_rows_too() {
    let replace = load(Mode::overwrite_where(col("order_id").eq(1)));
    let delete = load(Mode::delete(KEY));
    let delete_orders = load(Mode::delete(["order_id"]));
    let db = Db::with(LINES).await;
    let writer = warmed(&db, &[&replace, &delete, &delete_orders]).await;
    let cases = [
        (&replace, lines(&[])),
        (&delete, lines(&[(1, 1, 0), (1, 2, 0)])),
        // It deletes as many rows as it has keys, but that key is not unique.
        (&delete_orders, lines(&[(1, 0, 0)])),
        (&unrepeated(&delete), lines(&[(1, 1, 0), (1, 2, 0)])),
    ];
    for (load, rows) in cases {
        db.sql("INSERT INTO t VALUES (1, 1, 0)").await;
        let mut upsert = writer.batch().await.unwrap();
        let both = lines(&[(1, 1, 5), (1, 2, 5)]);
        upsert
            .write(&crate::harness::load(Mode::upsert(KEY)), both)
            .await
            .unwrap();
        let commit = commit_once_awaited(&db, upsert);
        let (report, ()) = tokio::join!(writer.write(load, rows), commit);
        assert_eq!(counts(&report.unwrap()), (0, 0, 2));
    }
}

#[tokio::test]
async fn racing_replacements_never_mix_and_counters_lose_nothing() {
    let db = Db::with("CREATE TABLE t (order_id bigint, line int, quantity int); CREATE UNIQUE INDEX ON t (order_id, line)").await;
    let writer = db.writer().await;
    let add = load(Mode::upsert(KEY).update_set("quantity", "target.quantity + source.quantity"));
    let racers = (0..6).map(async |racer: i32| {
        let mut added = 0;
        for round in 0..15 {
            let order = i64::from(round % 2);
            let rows = lines(&[(order, 2 * racer, racer), (order, 2 * racer + 1, racer)]);
            let replace = match racer % 3 {
                0 => load(Mode::overwrite_where(col("order_id").eq(order))),
                1 => load(Mode::recreate_partition().key(["order_id"])),
                _ => unrepeated(&replacing("order_id", &[order])),
            };
            let rows = writer.write(&replace, rows).await.unwrap().rows();
            assert!(matches!(rows.deleted(), 0 | 2), "{rows:?}");
            added += rows.inserted() - rows.deleted();
            writer.write(&add, lines(&[(7, 0, 1)])).await.unwrap();
        }
        added
    });
    assert_eq!(join_all(racers).await.iter().sum::<u64>(), 4);
    assert_eq!(
        db.value("SELECT quantity FROM t WHERE order_id = 7").await,
        "90"
    );
}
