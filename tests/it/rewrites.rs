//! `Strategy::Swap` for upsert, merge and sync.

use pgwright::{Bulk, ErrorKind, Mode, Predicate};

use crate::harness::{Db, counts};
use crate::locks::outsider;
use crate::meanwhile::{PAUSES, Paused};
use crate::methods::{DAYS, large, plan_and_write, summary, swap};

const KEY: [&str; 2] = ["day", "id"];
/// What `large(&[1, 2])` gives.
const ROWS: &str = "SELECT 1 + id % 2 AS day, id, 'new' || lpad(id::text, 20, '0') AS v
    FROM generate_series(1, 30000) AS id";

/// Against [`ROWS`], the partition `one` has 10,000 rows that differ, 4,000 that do not, and 500 of
/// its own. `two` has one that differs, and one of its own.
async fn table() -> Db {
    Db::with(&format!(
        "{DAYS}; DELETE FROM t; INSERT INTO t {ROWS};
         UPDATE t SET v = 'old' WHERE (day = 1 AND id <= 20000) OR id = 1;
         UPDATE t SET id = -id WHERE day = 1 AND id > 29000;
         DELETE FROM t WHERE day = 1 AND id > 28000;
         INSERT INTO t VALUES (2, 0, 'own')"
    ))
    .await
}

const FILES: &str = "SELECT relname, relfilenode FROM pg_class WHERE relname IN ('one', 'two')";

#[tokio::test]
async fn a_partition_that_mostly_changes_is_rewritten_and_another_is_left_alone() {
    for (mode, deleted) in [
        (Mode::upsert(KEY), 0),
        (Mode::merge(KEY), 0),
        (Mode::sync(KEY), 501),
    ] {
        for input in [large(&[1, 2]), ROWS.to_owned()] {
            let db = table().await;
            let before = db.select(FILES).await;
            let writer = db.writer().await.bulk(Bulk::Auto);
            let (_, report) = plan_and_write(&db, &writer, &swap(mode.clone()), &input).await;
            assert_eq!(summary(report.methods()), "dml 1, swap 1");
            assert_eq!(counts(&report), (1000, 10_001, deleted));
            assert_eq!(report.rows().unchanged(), 18_999);
            assert_eq!(report.warnings(), [""; 0]);

            let after = db.select(FILES).await;
            assert_eq!(
                (after[0] == before[0], after[1] == before[1]),
                (false, true)
            );
            let others = format!("SELECT count(*) FROM (TABLE t EXCEPT ALL {ROWS}) AS others");
            assert_eq!(db.value(&others).await, (501 - deleted).to_string());
            let all = db.value("SELECT count(*) FROM t").await;
            assert_eq!(all, (30_501 - deleted).to_string());
        }
    }
}

#[tokio::test]
async fn an_older_snapshot_finds_the_rows_that_were_carried_over_too() {
    let db = table().await;
    let older = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    let older = outsider(&db, older).await;
    db.write(&swap(Mode::upsert(KEY)), &large(&[1, 2])).await;
    let seen = older.query_one("SELECT count(*) FROM one", &[]).await;
    assert_eq!(seen.unwrap().get::<_, i64>(0), 15_500);
}

#[tokio::test]
async fn what_another_program_writes_during_a_rewrite_is_not_lost() {
    for (statement, left) in [
        ("INSERT INTO t VALUES (1, -1, 'theirs')", "(1,1)"),
        ("UPDATE t SET v = 'theirs' WHERE id = -30000", "(1,1)"),
        ("DELETE FROM t WHERE id = -30000", "(0,0)"),
    ] {
        let db = table().await;
        // The write stops when it carries this row over, after it has read the partition.
        db.sql(&format!(
            "{PAUSES}; DELETE FROM t WHERE id = 7; INSERT INTO t VALUES (1, 7, 'kept')"
        ))
        .await;
        let input = large(&[1, 2]).replace("\n2,7,", "\n2,-7,");
        let paused = Paused::start(&db, swap(Mode::upsert(KEY)), &input).await;
        db.sql(statement).await;
        let report = paused.resume().await.unwrap();
        assert!(report.warnings()[0].contains("another session has written"));
        let id = if statement.contains("-1") {
            -1
        } else {
            -30_000
        };
        let theirs =
            format!("SELECT count(*), count(*) FILTER (WHERE v = 'theirs') FROM t WHERE id = {id}");
        assert_eq!(db.select(&theirs).await, [left], "{statement}");
    }
}

#[tokio::test]
async fn duplicates_and_guards_hold_as_without_a_swap() {
    for again in ["1,2,again\n", "2,3,again\n"] {
        let db = table().await;
        let repeated = large(&[1, 2]) + again;
        db.refuses(
            &swap(Mode::sync(KEY)),
            &repeated,
            ErrorKind::DuplicateKey,
            &["line 30002"],
        )
        .await;
        let report = db.write(&swap(Mode::upsert(KEY)), &repeated).await;
        assert_eq!(report.rows().skipped(), 1);
        assert_eq!(
            db.value("SELECT count(*) FROM t WHERE v = 'again'").await,
            "1"
        );
    }
    let guarded = swap(Mode::sync(KEY)).max_delete(500);
    let db = table().await;
    db.refuses(&guarded, &large(&[1, 2]), ErrorKind::Guard, &["501 rows"])
        .await;
}

#[tokio::test]
async fn a_row_outside_the_predicate_that_comes_in_during_the_load_is_kept() {
    let db = Db::with(&format!("{DAYS}; {PAUSES}")).await;
    let sync = swap(Mode::sync_where(KEY, Predicate::sql("id > 0")));
    let paused = Paused::start(&db, sync, &large(&[1])).await;
    db.sql("INSERT INTO t VALUES (1, -1, 'theirs')").await;
    assert_eq!(counts(&paused.resume().await.unwrap()), (29_999, 1, 1));
    assert_eq!(db.rows("t WHERE id < 0").await, ["(1,-1,theirs)"]);
}

#[tokio::test]
async fn a_transaction_with_an_older_snapshot_rewrites_nothing() {
    let db = Db::with(DAYS).await;
    let mut client = db.client().await;
    let mut transaction = client.transaction().await.unwrap();
    let older = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    transaction.batch_execute(older).await.unwrap();
    db.sql("INSERT INTO t VALUES (1, -1, 'theirs')").await;
    let source = db.source("day,id,v\n1,1,new\n");
    let report = swap(Mode::upsert(KEY))
        .write_in(&mut transaction, source)
        .await;
    assert!(report.unwrap().warnings()[0].contains("snapshot"));
    transaction.commit().await.unwrap();
    assert_eq!(db.rows("one").await, ["(1,-1,theirs)", "(1,1,new)"]);
}

#[tokio::test]
async fn staged_rows_for_many_partitions_are_sorted_out_twice_in_one_batch() {
    let db = Db::with(DAYS).await;
    let rows = |v| format!("SELECT day, 1 AS id, '{v}' AS v FROM generate_series(1, 12) AS day");
    let upsert = swap(Mode::upsert(KEY));
    db.write(&upsert, &rows("a")).await;
    let mut batch = db.writer().await.batch().await.unwrap();
    for v in ["b", "c"] {
        let report = batch.write(&upsert, db.source(&rows(v))).await.unwrap();
        assert_eq!(summary(report.methods()), "swap 12");
    }
    batch.commit().await.unwrap();
    assert_eq!(db.value("SELECT count(*) FROM t WHERE v = 'c'").await, "12");
}
