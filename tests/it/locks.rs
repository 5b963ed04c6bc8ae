//! Who waits for whom, and what comes of it. Every schedule is forced by held locks.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use pgwright::deadpool_postgres::{Manager, Pool};
use pgwright::{Batch, ErrorKind, Load, Mode, Report, Result, Source, Target, Writer, col};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_postgres::{Client, IsolationLevel, NoTls};

use crate::harness::{Db, assert_error, counts, load, t};

pub const TABLE: &str =
    "CREATE TABLE t (id int, p text, v int, PRIMARY KEY (id, p)) PARTITION BY LIST (p);
    CREATE TABLE t_a PARTITION OF t FOR VALUES IN ('a');
    CREATE TABLE t_b PARTITION OF t FOR VALUES IN ('b');
    INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0);";
pub const KEY: [&str; 2] = ["id", "p"];
pub const BRIEF: Duration = Duration::from_millis(100);

/// CSV for [`TABLE`], from rows that are parted by spaces.
pub fn csv(rows: &str) -> String {
    format!("id,p,v\n{}", rows.replace(' ', "\n"))
}

/// Waits until `condition` holds on the server.
pub async fn until(db: &Db, condition: &str) {
    let poll = async {
        while db.value(&format!("SELECT {condition}")).await != "t" {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), poll)
        .await
        .unwrap_or_else(|_| panic!("never: {condition}"));
}

/// Waits until this many sessions are queued for a lock.
pub async fn queued(db: &Db, sessions: usize) {
    let waiting =
        "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until(db, &format!("count(*) = {sessions} FROM {waiting}")).await;
}

/// Another program's session, in an open transaction that has run `sql`.
pub async fn outsider(db: &Db, sql: &str) -> Client {
    let client = db.client().await;
    client
        .batch_execute(&format!("BEGIN; {sql}"))
        .await
        .unwrap();
    client
}

pub async fn commit(client: &Client) {
    client.batch_execute("COMMIT").await.unwrap();
}

/// The session as an error names it.
pub async fn pid(client: &Client) -> String {
    format!(
        "pid {} (",
        client
            .query_one("SELECT pg_backend_pid()", &[])
            .await
            .unwrap()
            .get::<_, i32>(0)
    )
}

/// A write that runs in the background.
pub async fn start(db: &Db, load: Load, data: &str) -> JoinHandle<Result<Report>> {
    let writer = db.writer().await;
    let source = db.source(data);
    tokio::spawn(async move { writer.write(&load, source).await })
}

pub async fn finish(write: JoinHandle<Result<Report>>) -> (u64, u64, u64) {
    counts(&write.await.unwrap().unwrap())
}

/// A write that is done, and keeps its locks.
pub async fn hold(db: &Db, load: &Load, data: &str) -> Batch {
    let mut batch = db.writer().await.batch().await.unwrap();
    batch.write(load, db.source(data)).await.unwrap();
    batch
}

struct Row {
    id: i32,
    p: &'static str,
    v: i32,
}
pgwright::record!(Row { id, p, v });

#[tokio::test]
async fn only_writes_that_can_conflict_wait_and_they_name_the_holder() {
    let db = Db::with(TABLE).await;
    let append = &Mode::append();
    let upsert = &Mode::upsert(KEY);
    let replace = &Mode::recreate_partition();
    for (first, second, rows, waits) in [
        (append, append, "4,a,1", false),
        (append, upsert, "4,a,1", false),
        (upsert, upsert, "1,a,1", false),
        (replace, replace, "4,b,1", false),
        (replace, append, "4,b,1", false),
        (append, append, "4,new,1", false),
        (upsert, upsert, "3,a,2", true),
        (replace, replace, "4,a,1", true),
        (replace, append, "4,a,1", true),
        (upsert, replace, "4,a,1", true),
        (append, &Mode::overwrite(), "4,b,1", true),
        (&Mode::merge(KEY), append, "4,b,1", true),
        (&Mode::sync(KEY), upsert, "4,b,1", true),
    ] {
        let held = hold(&db, &load(first.clone()), &csv("3,a,1")).await;
        let second = load(second.clone()).dry_run();
        if waits {
            let result = db.try_write(&second.lock_timeout(BRIEF), &csv(rows)).await;
            assert_error(
                result,
                ErrorKind::Conflict,
                &[&pid(held.client()).await, "--lock-timeout"],
            );
        } else {
            db.write(&second, &csv(rows)).await;
        }
        held.rollback().await;
    }
}

#[tokio::test]
async fn replacements_of_one_slice_take_turns_even_if_it_is_empty_or_new() {
    let db = Db::with(TABLE).await;
    for mode in [
        Mode::overwrite_where(col("p").eq("c")),
        Mode::recreate_partition(),
        Mode::overwrite(),
    ] {
        for reset in ["DROP TABLE IF EXISTS t_c", "DELETE FROM t"] {
            db.sql(&format!("DELETE FROM t; {reset}")).await;
            let first = hold(&db, &load(mode.clone()), &csv("3,c,1")).await;
            let second = start(&db, load(mode.clone()), &csv("4,c,2")).await;
            queued(&db, 1).await;
            first.commit().await.unwrap();
            assert_eq!(finish(second).await, (1, 0, 1));
            assert_eq!(db.rows("t").await, ["(4,c,2)"]);
        }
    }
}

#[tokio::test]
async fn racing_writes_share_a_new_schema_table_and_column() {
    let db = Db::new().await;
    let append = |name| {
        Load::new(
            Target::new(name).unwrap().partition_by(["p"]).add_columns(),
            Mode::append(),
        )
    };
    for (one, other, data) in [
        ("s.t", "s.u", "p\na"),
        ("r.t", "r.t", "p\na"),
        ("r.t", "r.t", "p,more\na,1"),
    ] {
        let first = hold(&db, &append(one), data).await;
        let second = start(&db, append(other), data).await;
        queued(&db, 1).await;
        first.commit().await.unwrap();
        assert_eq!(finish(second).await, (1, 0, 0));
    }
    assert_eq!(db.rows("r.t").await, ["(a,)", "(a,)", "(a,1)", "(a,1)"]);
    assert_eq!(db.rows("s.u").await, ["(a)"]);
}

#[tokio::test]
async fn racing_writes_share_a_new_partition_with_each_other_and_with_outsiders() {
    let db = Db::with(TABLE).await;
    let other = outsider(
        &db,
        "CREATE TABLE theirs (LIKE t); ALTER TABLE t ATTACH PARTITION theirs FOR VALUES IN ('c')",
    )
    .await;
    let one = start(&db, load(Mode::append()), &csv("3,c,1 3,d,1")).await;
    let two = start(&db, load(Mode::append()), &csv("4,c,1 4,d,1")).await;
    queued(&db, 2).await;
    commit(&other).await;
    assert_eq!(
        (finish(one).await, finish(two).await),
        ((2, 0, 0), (2, 0, 0))
    );
    assert_eq!(
        (db.leaves("t").await, db.rows("theirs").await.len()),
        (4, 2)
    );
}

#[tokio::test]
async fn a_table_that_changes_after_staging_gets_a_file_again_and_refuses_a_stream() {
    let db = Db::with(TABLE).await;
    let recreate = Load::new(t().recreate_table().columns("v text"), Mode::append());
    let first = hold(&db, &recreate, &csv("3,a,x")).await;
    let second = start(&db, load(Mode::append()), &csv("4,a,007")).await;
    queued(&db, 1).await;
    first.commit().await.unwrap();
    finish(second).await;
    assert_eq!(db.rows("t").await, ["(3,a,x)", "(4,a,007)"]);

    db.sql(&format!("DROP TABLE t; {TABLE}")).await;
    let row = |id| Ok::<_, std::io::Error>(Row { id, p: "a", v: 1 });
    let ((reached, reading), (go_on, altered)) = (oneshot::channel(), oneshot::channel());
    let rows = stream::once(async move {
        reached.send(()).unwrap();
        altered.await.unwrap();
        row(3)
    });
    let alter = async {
        reading.await.unwrap();
        db.sql("ALTER TABLE t ALTER v TYPE text").await;
        go_on.send(()).unwrap();
    };
    let writer = db.writer().await;
    let append = load(Mode::append());
    let (result, ()) = tokio::join!(writer.write(&append, Source::stream(rows.boxed())), alter);
    assert_error(result, ErrorKind::Conflict, &["altered"]);
    assert_eq!(db.rows("t").await.len(), 2);
}

#[tokio::test]
async fn a_lock_timeout_names_an_outsider_and_no_bystander() {
    let db = Db::with(TABLE).await;
    db.sql("CREATE TABLE vs (v int PRIMARY KEY); INSERT INTO vs VALUES (0), (1); ALTER TABLE t_a ADD FOREIGN KEY (v) REFERENCES vs").await;
    let upsert = load(Mode::upsert(KEY)).lock_timeout(BRIEF);
    let truncate = Load::new(t().truncate_table(), Mode::append()).lock_timeout(BRIEF);
    for (held, load, data) in [
        ("LOCK t", &upsert, csv("1,a,1")),
        ("LOCK t_a IN SHARE MODE", &upsert, csv("1,a,1")),
        (
            "LOCK t IN SHARE UPDATE EXCLUSIVE MODE",
            &upsert,
            csv("1,c,1"),
        ),
        (
            "LOCK vs",
            &upsert,
            "SELECT 1 AS id, 'a'::text AS p, v FROM vs LIMIT 1".to_owned(),
        ),
        ("TABLE t", &truncate, csv("1,a,1")),
    ] {
        let other = outsider(&db, held).await;
        assert_error(
            db.try_write(load, &data).await,
            ErrorKind::Conflict,
            &[&pid(&other).await],
        );
        commit(&other).await;
    }
    let bystander = outsider(&db, "INSERT INTO t VALUES (9, 'b', 0)").await;
    for held in [
        "DELETE FROM t_a",
        "SELECT FROM t_a FOR UPDATE",
        "SELECT FROM vs FOR UPDATE",
    ] {
        let other = outsider(&db, held).await;
        let error = assert_error(
            db.try_write(&upsert, &csv("1,a,1")).await,
            ErrorKind::Conflict,
            &[&pid(&other).await],
        );
        assert!(
            !error.to_string().contains(&pid(&bystander).await),
            "{error}"
        );
        other.batch_execute("ROLLBACK").await.unwrap();
    }
}

#[tokio::test]
async fn a_deadlock_with_an_outsider_is_retried_even_for_a_stream() {
    let db = Db::with(TABLE).await;
    // The outsider never looks for the deadlock, so the write is its victim.
    let other = outsider(&db, "SET LOCAL deadlock_timeout = '1h'").await;
    db.sql("INSERT INTO t VALUES (3, 'b', 0)").await;
    other
        .batch_execute("UPDATE t SET v = 5 WHERE id = 3")
        .await
        .unwrap();
    let pause = outsider(&db, "SELECT FROM t WHERE id = 2 FOR UPDATE").await;
    let rows =
        [(1, "a"), (2, "b"), (3, "b")].map(|(id, p)| Ok::<_, std::io::Error>(Row { id, p, v: 1 }));
    let writer = db.writer().await;
    let write = tokio::spawn(async move {
        writer
            .write(&load(Mode::upsert(KEY)), Source::stream(stream::iter(rows)))
            .await
    });
    queued(&db, 1).await;
    let close_the_circle = async {
        queued(&db, 2).await;
        commit(&pause).await;
    };
    tokio::join!(
        other.batch_execute("UPDATE t SET v = 5 WHERE id = 1; COMMIT"),
        close_the_circle
    )
    .0
    .unwrap();
    assert_eq!(finish(write).await, (0, 3, 0));
    assert_eq!(db.rows("t").await, ["(1,a,1)", "(2,b,1)", "(3,b,1)"]);
}

#[tokio::test]
async fn a_merge_acts_on_what_an_outsider_made_of_its_rows() {
    let db = Db::with(TABLE).await;
    let newer = Mode::merge(KEY).update_if("source.v > target.v");
    for (mode, change, expected, rows) in [
        (
            newer.clone(),
            "UPDATE t SET v = 9 WHERE id = 1",
            (0, 1, 0),
            ["(1,a,9)", "(2,b,5)"],
        ),
        (
            newer.clone(),
            "UPDATE t SET v = 3 WHERE id = 1",
            (0, 2, 0),
            ["(1,a,5)", "(2,b,5)"],
        ),
        (
            newer,
            "DELETE FROM t WHERE id = 1",
            (1, 1, 0),
            ["(1,a,5)", "(2,b,5)"],
        ),
        (
            Mode::merge(KEY),
            "DELETE FROM t WHERE id = 1",
            (1, 1, 0),
            ["(1,a,5)", "(2,b,5)"],
        ),
        (
            Mode::sync(KEY),
            "UPDATE t SET v = 9 WHERE id = 1",
            (0, 2, 0),
            ["(1,a,5)", "(2,b,5)"],
        ),
        (
            Mode::sync(KEY),
            "UPDATE t SET p = 'b' WHERE id = 1",
            (1, 1, 1),
            ["(1,a,5)", "(2,b,5)"],
        ),
    ] {
        db.sql("UPDATE t SET v = 0").await;
        let other = outsider(&db, change).await;
        let write = start(&db, load(mode), &csv("1,a,5 2,b,5")).await;
        queued(&db, 1).await;
        commit(&other).await;
        assert_eq!(finish(write).await, expected, "{change}");
        assert_eq!(db.rows("t").await, rows, "{change}");
    }
}

#[tokio::test]
async fn a_stale_snapshot_gets_a_right_result_or_a_refusal() {
    for level in [IsolationLevel::RepeatableRead, IsolationLevel::Serializable] {
        let db = Db::with(TABLE).await;
        let mut client = db.client().await;
        let mut transaction = client
            .build_transaction()
            .isolation_level(level)
            .start()
            .await
            .unwrap();
        transaction.batch_execute("SELECT 1").await.unwrap();
        db.write(&load(Mode::upsert(KEY)), &csv("1,a,1 3,c,1"))
            .await;
        let mut write = async |mode, rows| {
            load(mode)
                .write_in(&mut transaction, db.source(&csv(rows)))
                .await
        };
        assert_error(
            write(Mode::overwrite(), "1,a,2").await,
            ErrorKind::InvalidOptions,
            &["READ COMMITTED"],
        );
        assert_error(
            write(Mode::upsert(KEY), "1,a,2").await,
            ErrorKind::Conflict,
            &[],
        );
        assert_error(
            write(Mode::append(), "4,c,2").await,
            ErrorKind::Conflict,
            &[],
        );
        write(Mode::append(), "5,b,2").await.unwrap();
        transaction.commit().await.unwrap();
        assert_eq!(
            db.rows("t").await,
            ["(1,a,1)", "(2,b,0)", "(3,c,1)", "(5,b,2)"]
        );
    }
}

#[tokio::test]
async fn a_dropped_write_is_cancelled_and_leaves_a_pool_of_one_healthy() {
    let db = Db::with(TABLE).await;
    let pool = Pool::builder(Manager::new(db.url().parse().unwrap(), NoTls))
        .max_size(1)
        .build()
        .unwrap();
    let writer = Writer::from(pool);
    let overwrite = load(Mode::overwrite());
    let other = outsider(&db, "SELECT FROM t_b FOR UPDATE").await;
    tokio::select! {
        result = writer.write(&overwrite, db.source(&csv("3,a,1"))) => panic!("did not wait: {result:?}"),
        () = queued(&db, 1) => {}
    }
    queued(&db, 0).await;
    writer
        .write(&load(Mode::upsert(KEY)), db.source(&csv("1,a,7")))
        .await
        .unwrap();
    commit(&other).await;
    assert_eq!(db.rows("t").await, ["(1,a,7)", "(2,b,0)"]);
}
