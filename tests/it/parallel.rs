//! `Load::jobs`: load tables that are filled over other connections.

use std::time::Duration;

use pgwright::{ErrorKind, Load, Mode, Predicate};

use crate::harness::transcript::FastPath;
use crate::harness::{Db, counts, load, t};
use crate::locks::{commit, outsider, queued, start, until};
use crate::meanwhile::{PAUSES, Paused};
use crate::methods::{DAYS, large, summary, swap};
use crate::shapes::IDENTITY;

const LEFT: &str = "SELECT count(*) FROM pg_class WHERE relname LIKE 'pgwright%' AND relkind = 'r' AND relpersistence = 'p'";
const NO_ROWS: &str = "day,id,v\n";

fn append() -> Load {
    Load::new(t().allow_missing_columns(), Mode::append()).jobs(2)
}

/// The table's rows, and the definitions of its partitions' indexes, constraints and defaults.
async fn described(db: &Db) -> Vec<String> {
    let family = "IN (SELECT relid FROM pg_partition_tree('t'))";
    db.select(&format!(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid {family}
         UNION ALL SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint WHERE conrelid {family}
         UNION ALL SELECT concat_ws(' ', adrelid::regclass, pg_get_expr(adbin, adrelid)) FROM pg_attrdef WHERE adrelid {family}
         UNION ALL SELECT md5(string_agg(concat(day, id, v), '' ORDER BY day, id)) FROM t"
    ))
    .await
}

#[tokio::test]
async fn jobs_leave_what_one_connection_leaves() {
    let indexes = "CREATE INDEX ON t (lower(v)) WHERE id > 5; CREATE INDEX ON t (v); CREATE INDEX ON t (v DESC);
        CREATE UNIQUE INDEX ON t (v, day) INCLUDE (id); ALTER TABLE t ADD UNIQUE (id, v, day)";
    let loads = [
        (load(Mode::upsert(["day", "id"])), "dml 1, attach 3"),
        (swap(Mode::overwrite()), "attach 3, swap 1"),
    ];
    for (load, methods) in loads {
        let mut results = Vec::new();
        for jobs in [1, 2] {
            let db = Db::with(&format!("{DAYS}; {indexes}")).await;
            let load = load.clone().jobs(jobs);
            let (report, paths) = db.write_tapped(&load, &large(&[1, 3, 4, 5])).await;
            assert_eq!(paths.contains(&FastPath::Job), jobs > 1);
            assert_eq!(summary(report.methods()), methods);
            assert_eq!(db.value(LEFT).await, "0");
            results.push((counts(&report), described(&db).await));
        }
        assert_eq!(results[0], results[1]);
    }
}

#[tokio::test]
async fn defaults_are_those_of_the_writes_own_transaction() {
    let db = Db::with(&format!(
        "{DAYS}; DELETE FROM t; ALTER TABLE t ADD at timestamptz DEFAULT now(),
         ADD token uuid DEFAULT gen_random_uuid(); {IDENTITY}"
    ))
    .await;
    let (_, paths) = db.write_tapped(&append(), &large(&[1, 3, 4])).await;
    assert!(paths.contains(&FastPath::Job));
    let seen = "SELECT count(DISTINCT at), count(DISTINCT token), bool_and(n = id) FROM t";
    assert_eq!(db.select(seen).await, ["(1,30000,t)"]);
    let defaults = "SELECT DISTINCT pg_get_expr(adbin, adrelid) FROM pg_attrdef";
    assert_eq!(db.select(defaults).await.len(), 2);
}

#[tokio::test]
async fn a_write_that_fails_leaves_nothing() {
    let db = Db::with(&format!("{DAYS}; ALTER TABLE t ADD CHECK (id < 50000)")).await;
    let bad = large(&[3, 4]) + "4,50000,bad\n";
    db.refuses(&append(), &bad, ErrorKind::Constraint, &["line 30002"])
        .await;
    // The guard trips after the jobs have committed.
    let guarded = load(Mode::sync(["day", "id"])).max_delete(1).jobs(2);
    db.refuses(&guarded, &large(&[3, 4]), ErrorKind::Guard, &[])
        .await;
    for jobs in [0, 13] {
        let words = ["--jobs", "1 to 12"];
        db.refuses(
            &append().jobs(jobs),
            NO_ROWS,
            ErrorKind::InvalidOptions,
            &words,
        )
        .await;
    }

    let mut batch = db.writer().await.batch().await.unwrap();
    let source = db.source(&large(&[3, 4]));
    batch.write(&append(), source).await.unwrap();
    assert_eq!(db.value(LEFT).await, "2");
    batch.rollback().await;
    assert_eq!(db.value(LEFT).await, "0");
}

#[tokio::test]
async fn the_tables_of_a_killed_write_are_swept_and_those_of_a_live_one_are_not() {
    for is_killed in [false, true] {
        let db = Db::with(&format!("{DAYS}; CREATE TABLE other (LIKE t)")).await;
        let sweeper = Load::new(pgwright::Target::new("other").unwrap(), Mode::append());
        let sweeper = sweeper.jobs(2).lock_timeout(Duration::from_secs(5));
        // The write stops at its commit gate.
        let reader = outsider(&db, "SELECT FROM t").await;
        let write = start(&db, append(), &large(&[3, 4])).await;
        until(&db, &format!("({LEFT}) = 2")).await;
        db.write(&sweeper, NO_ROWS).await;
        assert_eq!(db.value(LEFT).await, "2");
        assert_eq!(db.value("SELECT count(*) FROM t").await, "2");

        if is_killed {
            write.abort();
            let held = "SELECT FROM pg_locks WHERE locktype = 'advisory'
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
            until(&db, &format!("NOT EXISTS ({held})")).await;
            assert_eq!(db.value(LEFT).await, "2");
            db.write(&sweeper, NO_ROWS).await;
        } else {
            commit(&reader).await;
            assert_eq!(counts(&write.await.unwrap().unwrap()), (30_000, 0, 0));
        }
        assert_eq!(db.value(LEFT).await, "0");
    }
}

#[tokio::test]
async fn a_write_whose_table_no_other_connection_can_use_says_so() {
    let db = Db::new().await;
    let first = Load::new(t().partition_by(["day"]), Mode::append()).jobs(2);
    let report = db.write(&first, &large(&[1, 2])).await;
    assert_eq!(summary(report.methods()), "attach 2");
    assert!(report.warnings()[0].starts_with("--jobs was not used"));

    let mut batch = db.writer().await.batch().await.unwrap();
    batch.client().batch_execute("LOCK t").await.unwrap();
    let report = batch
        .write(&append(), db.source(&large(&[3])))
        .await
        .unwrap();
    assert_eq!(summary(report.methods()), "attach 1");
    assert!(report.warnings()[0].starts_with("--jobs was not used"));
}

#[tokio::test]
async fn the_predicate_is_tried_on_what_the_writes_own_transaction_sees() {
    let db = Db::with(&format!("{DAYS}; CREATE TABLE days AS SELECT 3 AS day")).await;
    let mut batch = db.writer().await.batch().await.unwrap();
    batch
        .client()
        .batch_execute("DELETE FROM days")
        .await
        .unwrap();
    let overwrite = load(Mode::overwrite_where(Predicate::sql("day IN (TABLE days)")));
    let written = batch
        .write(&overwrite.jobs(2), db.source(&large(&[3])))
        .await;
    assert_eq!(written.unwrap_err().kind(), ErrorKind::OutsidePredicate);
}

#[tokio::test]
async fn ddl_that_waits_for_the_jobs_does_not_hold_up_the_write() {
    let db = Db::with(&format!("{DAYS}; {PAUSES}")).await;
    // The write itself first uses the table for the last row.
    let input = large(&[3]) + "1,2,last\n";
    let write = append().lock_timeout(Duration::from_secs(20));
    let paused = Paused::start(&db, write, &input).await;
    let client = db.client().await;
    let ddl = "CREATE TABLE nine PARTITION OF t FOR VALUES IN (9)";
    let ddl = tokio::spawn(async move { client.batch_execute(ddl).await });
    queued(&db, 2).await;
    assert_eq!(counts(&paused.resume().await.unwrap()), (30_001, 0, 0));
    ddl.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_write_whose_job_is_ended_still_attaches() {
    let db = Db::with(&format!("{DAYS}; {PAUSES}")).await;
    let paused = Paused::start(&db, append(), &large(&[3])).await;
    db.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'")
        .await;
    let report = paused.resume().await.unwrap();
    assert_eq!(summary(report.methods()), "attach 1");
    assert!(report.warnings()[0].starts_with("--jobs was not used"));
}
