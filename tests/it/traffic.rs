//! A write that adds or swaps a partition, beside an application that never pauses for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use pgwright::{Bulk, ErrorKind, Job, JobRun, Mode, WatchNotice, Watcher, col};
use tokio::task::JoinHandle;

use crate::harness::{Db, assert_error, load};
use crate::locks::{commit, finish, hold, outsider, queued, start, until};
use crate::methods::{DAYS, large, summary, swap};
use crate::readers::at_gate;
use crate::slices::SPARE;

pub const UPDATE: &str = "UPDATE t SET v = 'app' WHERE day = 1 AND id = 1";
const INSERT: &str = "INSERT INTO t VALUES (1, nextval('app'), 'app')";

/// Holds once a write waits for a table's lock, outside the lock queue.
pub const WAITS_OUTSIDE: &str =
    "EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
    AND pid <> pg_backend_pid() AND query LIKE '%pg_stat_clear_snapshot%')";

/// Sessions that each repeat a transaction. None may fail.
pub struct Traffic {
    stop: Arc<AtomicBool>,
    sessions: Vec<JoinHandle<()>>,
}

impl Traffic {
    async fn start(db: &Db, sql: &str, sessions: usize, stagger: Duration) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let mut running = Vec::new();
        for _ in 0..sessions {
            let client = db.client().await;
            let stop = Arc::clone(&stop);
            let sql = sql.to_owned();
            running.push(tokio::spawn(async move {
                while !stop.load(Ordering::Relaxed) {
                    client.batch_execute(&sql).await.unwrap();
                }
            }));
            tokio::time::sleep(stagger).await;
        }
        Self {
            stop,
            sessions: running,
        }
    }

    pub async fn steady(db: &Db, sql: &str) -> Self {
        Self::start(db, sql, 1, Duration::from_millis(20)).await
    }

    pub async fn stop(self) {
        self.stop.store(true, Ordering::Relaxed);
        for session in self.sessions {
            session.await.unwrap();
        }
    }
}

#[tokio::test]
async fn readers_that_always_overlap_do_not_starve_a_write() {
    let db = Db::with(DAYS).await;
    let read = "SELECT pg_sleep(0.9), (SELECT count(*) FROM t)";
    let readers = Traffic::start(&db, read, 3, Duration::from_millis(300)).await;
    db.write(&load(Mode::append()), "day,id,v\n3,1,new").await;
    let replace = swap(Mode::recreate_partition());
    let report = db.write(&replace, "day,id,v\n1,1,new").await;
    readers.stop().await;
    assert_eq!(summary(report.methods()), "swap 1");
    assert_eq!(db.rows("t").await, ["(1,1,new)", "(2,1,old)", "(3,1,new)"]);
}

#[tokio::test]
async fn a_swap_commits_beside_steady_writers_and_counts_their_rows() {
    let reads_first = format!("SELECT count(*) FROM t WHERE day = 2; {INSERT}");
    let past_the_table = INSERT.replace("INTO t", "INTO one");
    for sql in [INSERT, &reads_first, &past_the_table] {
        let db = Db::with(&format!("{DAYS}; CREATE SEQUENCE app START 100001")).await;
        let application = Traffic::steady(&db, sql).await;
        let replace = swap(Mode::recreate_partition());
        let report = db.write(&replace, &large(&[1])).await;
        application.stop().await;
        assert_eq!(summary(report.methods()), "swap 1", "{sql}");
        // Each of the application's rows was either replaced or came afterwards.
        let replaced = "SELECT 1 + last_value - 100000 - (SELECT count(*) FROM t WHERE v = 'app')";
        assert_eq!(
            db.value(&format!("{replaced} FROM app")).await,
            report.rows().deleted().to_string()
        );
    }
}

#[tokio::test]
async fn a_write_that_adds_a_partition_commits_beside_steady_updates() {
    let locks_first = format!("SELECT FROM t WHERE day = 1 AND id = 1 FOR UPDATE; {UPDATE}");
    let reads_first = format!("SELECT count(*) FROM t WHERE day = 2; {UPDATE}");
    let rows = "day,id,v\n1,1,new\n3,1,new";
    for sql in [UPDATE, &locks_first, &reads_first] {
        for mode in [Mode::overwrite(), Mode::upsert(["day", "id"])] {
            let db = Db::with(DAYS).await;
            let application = Traffic::steady(&db, sql).await;
            db.write(&load(mode), rows).await;
            application.stop().await;
            assert_eq!(db.rows("t_3").await, ["(3,1,new)"], "{sql}");
        }
    }
}

#[tokio::test]
async fn a_write_in_a_batch_gives_way_while_it_still_can() {
    let db = Db::with(DAYS).await;
    let application = Traffic::steady(&db, UPDATE).await;
    let mut batch = db.writer().await.batch().await.unwrap();
    let rows = db.source(&large(&[1, 3]));
    batch.write(&load(Mode::overwrite()), rows).await.unwrap();
    batch.commit().await.unwrap();
    application.stop().await;
    assert_eq!(db.value("SELECT count(*) FROM t").await, "30000");
}

#[tokio::test]
async fn a_write_keeps_no_writer_waiting_while_it_waits_for_a_long_reader() {
    let writes = [
        (load(Mode::overwrite()), (2, 0, 2)),
        (swap(Mode::recreate_partition()), (2, 0, 1)),
    ];
    for (load, counts) in writes {
        let db = Db::with(DAYS).await;
        let reader = outsider(&db, "TABLE t").await;
        let write = start(&db, load, "day,id,v\n1,1,new\n3,1,new").await;
        at_gate(&db, 1).await;
        // The first makes the write give way. It does not come back while the reader is there.
        for _ in 0..3 {
            db.sql(UPDATE).await;
            at_gate(&db, 1).await;
        }
        commit(&reader).await;
        assert_eq!(finish(write).await, counts);
    }
}

#[tokio::test]
async fn a_write_that_gives_way_frees_those_who_wait_for_its_streamed_rows() {
    let same_key = "INSERT INTO t VALUES (1, 2, 'app')";
    for sql in [UPDATE, same_key] {
        let db = Db::with(DAYS).await;
        let reader = outsider(&db, "TABLE t").await;
        let writer = db.writer().await.bulk(Bulk::Always);
        let rows = db.source("day,id,v\n1,2,new\n3,1,new");
        let replace = load(Mode::recreate_partition());
        let (report, ()) = tokio::join!(writer.write(&replace, rows), async {
            at_gate(&db, 1).await;
            db.sql(&format!("SET lock_timeout = '20s'; {sql}")).await;
            commit(&reader).await;
        });
        assert_eq!(summary(report.unwrap().methods()), "copy 1, attach 1");
        assert_eq!(db.rows("t").await, ["(1,2,new)", "(2,1,old)", "(3,1,new)"]);
    }
}

#[tokio::test]
async fn a_write_that_holds_writers_off_lets_them_in_if_a_long_reader_comes() {
    let db = Db::with(DAYS).await;
    let first_reader = outsider(&db, "TABLE t").await;
    let rows = "day,id,v\n1,1,new\n3,1,new";
    let write = start(&db, load(Mode::overwrite()), rows).await;
    at_gate(&db, 1).await;
    db.sql(UPDATE).await;
    // This stops the second attempt once it has kept the writers out.
    let pause = outsider(&db, "LOCK one IN SHARE MODE").await;
    commit(&first_reader).await;
    let waits = "EXISTS (SELECT FROM pg_locks WHERE relation = 'one'::regclass AND NOT granted)";
    until(&db, waits).await;
    let long_reader = outsider(&db, "TABLE two; SELECT FROM ONLY t").await;
    commit(&pause).await;
    at_gate(&db, 1).await;
    db.sql("INSERT INTO t VALUES (2, 2, 'app')").await;
    commit(&long_reader).await;
    assert_eq!(finish(write).await, (2, 0, 3));
}

#[tokio::test]
async fn a_sync_that_is_tried_again_holds_no_writer_up_while_it_waits_for_maintenance() {
    let key = ["day", "id"];
    let with_no_slice = Mode::merge(key).delete_missing_if("target.day = 1");
    for mode in [with_no_slice, Mode::sync_where(key, col("day").eq(1))] {
        let db = Db::with(&format!("{DAYS}; {SPARE}")).await;
        let maintenance = outsider(&db, "LOCK one IN SHARE UPDATE EXCLUSIVE MODE").await;
        let write = start(&db, load(mode), "day,id,v\n1,2,new").await;
        until(&db, WAITS_OUTSIDE).await;
        db.sql("SET lock_timeout = '20s'; UPDATE t SET v = 'app'")
            .await;
        commit(&maintenance).await;
        assert_eq!(finish(write).await, (1, 0, 0));
    }
}

#[tokio::test]
async fn a_sync_that_is_tried_again_locks_a_partition_that_was_attached_meanwhile() {
    let three = "CREATE TABLE three (LIKE t); INSERT INTO three VALUES (3, 1, 'old')";
    let db = Db::with(&format!("{DAYS}; {SPARE}; {three}")).await;
    let attach = outsider(
        &db,
        "ALTER TABLE t ATTACH PARTITION three FOR VALUES IN (3)",
    )
    .await;
    let mut batch = db.writer().await.batch().await.unwrap();
    let sync = load(Mode::sync_where(["day", "id"], col("day").ne(2)));
    let (written, ()) = tokio::join!(batch.write(&sync, db.source("day,id,v\n1,2,new")), async {
        until(&db, WAITS_OUTSIDE).await;
        commit(&attach).await;
    });
    written.unwrap();
    let locked = "SELECT string_agg(relation::regclass::text, ' ' ORDER BY relation) FROM pg_locks
        WHERE mode = 'ShareRowExclusiveLock'
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    assert_eq!(db.value(locked).await, "t one three");
}

#[tokio::test]
async fn a_batch_that_is_waited_for_only_after_its_write_fails_and_harms_nobody() {
    let db = Db::with(DAYS).await;
    let mut batch = db.writer().await.batch().await.unwrap();
    let rows = db.source("day,id,v\n1,1,new\n3,1,new");
    batch.write(&load(Mode::overwrite()), rows).await.unwrap();
    let client = db.client().await;
    let update = tokio::spawn(async move { client.batch_execute(UPDATE).await });
    queued(&db, 1).await;
    let advice = ["waits for this write", "make the partitions ahead"];
    assert_error(batch.commit().await, ErrorKind::Conflict, &advice);
    update.await.unwrap().unwrap();
    assert_eq!(db.rows("t").await, ["(1,1,app)", "(2,1,old)"]);
}

#[tokio::test]
async fn a_write_does_not_keep_trying_if_its_batchs_earlier_work_is_waited_for() {
    let db = Db::with(&format!("{DAYS}; CREATE SEQUENCE readings")).await;
    let mut batch = hold(&db, &load(Mode::overwrite()), "day,id,v\n1,1,new").await;
    let client = db.client().await;
    let update = tokio::spawn(async move { client.batch_execute(UPDATE).await });
    queued(&db, 1).await;
    let rows = db.source("SELECT 3 AS day, nextval('readings')::int AS id, 'new' AS v");
    let result = batch.write(&load(Mode::append()), rows).await;
    assert_error(result, ErrorKind::Conflict, &["waits for this write"]);
    batch.rollback().await;
    update.await.unwrap().unwrap();
    assert_eq!(db.value("SELECT last_value FROM readings").await, "2");
}

/// Replaces the rows of `t`, and then takes its time over another table.
const JOB: &str = r#"
name = "replace"
on_update = ["upstream"]

[[write]]
table = "t"
mode = "overwrite"
query = "SELECT * FROM (VALUES (1, 1, 'new'), (3, 1, 'new')) AS input (day, id, v)"

[[write]]
table = "other"
query = "SELECT 1 AS n FROM pg_sleep(0.3)"
"#;

/// The application's pause lets the first write end before anyone waits for it.
async fn pausing_updates(db: &Db) -> Traffic {
    Traffic::steady(
        db,
        &format!("BEGIN; {UPDATE}; COMMIT; SELECT pg_sleep(0.1)"),
    )
    .await
}

#[tokio::test]
async fn a_job_that_is_waited_for_at_its_gate_starts_over() {
    let db = Db::with(DAYS).await;
    let application = pausing_updates(&db).await;
    let job = JobRun::new(Job::parse(JOB, "job.toml").unwrap());
    let report = job.run(&db.writer().await).await.unwrap();
    application.stop().await;
    assert_eq!(report.writes().len(), 2);
    assert_eq!(db.rows("t_3").await, ["(3,1,new)"]);
    assert_eq!(db.rows("other").await, ["(1)"]);
}

#[tokio::test]
async fn so_does_a_triggered_job() {
    let db = Db::with(&format!("{DAYS}; CREATE TABLE upstream AS SELECT 1 AS n")).await;
    let application = pausing_updates(&db).await;
    let watcher = Watcher::new([Job::parse(JOB, "job.toml").unwrap()]).unwrap();
    let mut commits = Vec::new();
    let note =
        |notice: WatchNotice<'_>| commits.push(matches!(notice, WatchNotice::Committed { .. }));
    let writer = db.writer().await;
    watcher.backfill().once().run(&writer, note).await.unwrap();
    application.stop().await;
    assert_eq!(commits, [true]);
    assert_eq!(db.rows("other").await, ["(1)"]);
    assert_eq!(db.value("SELECT count(*) FROM pgwright.events").await, "0");
}

#[tokio::test]
async fn a_job_that_has_read_a_pipe_does_not_start_over() {
    let db = Db::with(DAYS).await;
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("rows.csv");
    let made = std::process::Command::new("mkfifo").arg(&pipe).status();
    assert!(made.unwrap().success());
    let job = format!("[[write]]\ntable = 't'\nmode = 'overwrite'\nfiles = [{pipe:?}]");
    let job = JobRun::new(Job::parse(&job, "job.toml").unwrap());
    std::thread::spawn(move || std::fs::write(pipe, "day,id,v\n1,1,new\n3,1,new"));

    let reader = outsider(&db, "TABLE t").await;
    let writer = db.writer().await;
    let (result, ()) = tokio::join!(job.run(&writer), async {
        at_gate(&db, 1).await;
        db.sql(UPDATE).await;
    });
    commit(&reader).await;
    assert_error(result, ErrorKind::Conflict, &["waits for this write"]);
    assert_eq!(db.rows("t").await, ["(1,1,app)", "(2,1,old)"]);
}

#[tokio::test]
async fn a_try_ends_before_it_would_wait_for_a_session_that_waits_for_it() {
    // The reader has the partition, and then wants the table, which the swap's gate locks first.
    let db = Db::with(DAYS).await;
    let slow = "SELECT pg_sleep(0.7), (SELECT count(*) FROM t WHERE day = 2)";
    let slow_readers = Traffic::start(&db, slow, 2, Duration::from_millis(350)).await;
    let upwards = "SELECT count(*) FROM one; SELECT pg_sleep(0.02); SELECT count(*) FROM t";
    let reader = Traffic::steady(&db, upwards).await;
    let replace = swap(Mode::recreate_partition());
    let write = start(&db, replace, "day,id,v\n1,1,new").await;
    at_gate(&db, 1).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    slow_readers.stop().await;
    reader.stop().await;
    assert_eq!(finish(write).await, (1, 0, 1));
}
