//! What readers see and wait for, and the commit gate.

use pgwright::{ErrorKind, Load, Mode, Target};
use tokio_postgres::SimpleQueryMessage;

use crate::harness::{Db, assert_error, load};
use crate::locks::{
    BRIEF, KEY, TABLE, commit, csv, finish, hold, outsider, pid, queued, start, until,
};

const OTHER: &str = "CREATE TABLE u (LIKE t) PARTITION BY LIST (p);
    CREATE TABLE u_a PARTITION OF u FOR VALUES IN ('a'); INSERT INTO u VALUES (7, 'a', 0);";

/// Waits until this many writes have left their mark at a gate.
pub async fn at_gate(db: &Db, writes: usize) {
    let marks = "pg_locks JOIN pg_database d ON d.oid = database
        WHERE datname = current_database() AND locktype = 'advisory' AND classid = x'70677773'::int";
    until(db, &format!("count(DISTINCT pid) >= {writes} FROM {marks}")).await;
}

/// Each write copies the other's table into a new partition of its own.
fn crossed() -> [(Load, String); 2] {
    [("t", "u"), ("u", "t")].map(|(to, from)| {
        let query = format!("SELECT id, 'new'::text AS p, v FROM {from} WHERE p = 'a'");
        (Load::new(Target::new(to).unwrap(), Mode::append()), query)
    })
}

#[tokio::test]
async fn readers_see_the_old_rows_during_every_mode_and_do_not_delay_it() {
    let db = Db::with(TABLE).await;
    let _reader = outsider(&db, "TABLE t").await;
    let modes = [
        Mode::append(),
        Mode::upsert(KEY),
        Mode::merge(KEY),
        Mode::recreate_partition(),
        Mode::sync(KEY),
        Mode::overwrite(),
    ];
    for (id, mode) in (3..).zip(modes) {
        let before = db.rows("t").await;
        let held = hold(&db, &load(mode), &csv(&format!("{id},a,1"))).await;
        assert_eq!(db.rows("t").await, before);
        held.commit().await.unwrap();
        assert_ne!(db.rows("t").await, before);
    }
}

#[tokio::test]
async fn only_the_gate_keeps_a_query_in_planning_from_half_a_write() {
    for (gated, seen) in [(true, "2"), (false, "3")] {
        let db = Db::with(TABLE).await;
        // This stops the reader after it has listed the partitions, and before its snapshot.
        let pause = outsider(&db, "LOCK t_b").await;
        let reader = db.client().await;
        let read =
            tokio::spawn(
                async move { reader.simple_query("SELECT count(*) FROM t").await.unwrap() },
            );
        queued(&db, 1).await;
        let append = if gated {
            load(Mode::append())
        } else {
            load(Mode::append()).no_commit_gate()
        };
        let write = start(&db, append, &csv("3,a,1 4,c,1")).await;
        if gated {
            at_gate(&db, 1).await;
        } else {
            until(&db, "to_regclass('t_c') IS NOT NULL").await;
        }
        commit(&pause).await;
        let SimpleQueryMessage::Row(row) = &read.await.unwrap()[1] else {
            panic!("no row")
        };
        assert_eq!((row.get(0), finish(write).await), (Some(seen), (2, 0, 0)));
    }
}

#[tokio::test]
async fn a_long_reader_delays_the_write_and_nobody_else() {
    let db = Db::with(TABLE).await;
    let reader = outsider(&db, "TABLE t").await;
    let write = start(&db, load(Mode::append()), &csv("3,c,1")).await;
    at_gate(&db, 1).await;
    assert_eq!(db.rows("t").await.len(), 2);
    db.write(&load(Mode::append()), &csv("4,a,1")).await;
    assert!(!write.is_finished());
    commit(&reader).await;
    assert_eq!(finish(write).await, (1, 0, 0));
}

#[tokio::test]
async fn a_timeout_names_the_reader_at_a_gate_a_batchs_commit_and_a_view() {
    let db = Db::with(&format!("{TABLE} CREATE VIEW v AS TABLE t")).await;
    let reader = outsider(&db, "TABLE v").await;
    let append = load(Mode::append()).lock_timeout(BRIEF);
    let named = pid(&reader).await;
    db.refuses(&append, &csv("3,c,1"), ErrorKind::Conflict, &[&named])
        .await;
    assert_error(
        hold(&db, &append, &csv("3,c,1")).await.commit().await,
        ErrorKind::Conflict,
        &[&named],
    );
    let mut batch = db.writer().await.batch().await.unwrap();
    batch
        .client()
        .batch_execute("SET LOCAL lock_timeout = 100")
        .await
        .unwrap();
    assert_error(
        batch.view("v", "TABLE t").await,
        ErrorKind::Conflict,
        &[&named],
    );
    assert_eq!(db.leaves("t").await, 2);
}

#[tokio::test]
async fn the_gate_gives_way_to_a_writer_that_waits_for_its_rows() {
    let db = Db::with(TABLE).await;
    let reader = outsider(&db, "TABLE t").await;
    let gating = start(&db, load(Mode::upsert(KEY)), &csv("1,a,1 3,c,1")).await;
    at_gate(&db, 1).await;
    db.write(&load(Mode::upsert(KEY)), &csv("1,a,2")).await;
    commit(&reader).await;
    assert_eq!(finish(gating).await, (1, 1, 0));
    assert_eq!(db.rows("t").await, ["(1,a,1)", "(2,b,0)", "(3,c,1)"]);
}

#[tokio::test]
async fn writes_that_gate_on_each_others_sources_both_commit() {
    let db = Db::with(&format!("{TABLE} {OTHER}")).await;
    let pause = outsider(&db, "LOCK ONLY t, ONLY u IN SHARE UPDATE EXCLUSIVE MODE").await;
    let reader = outsider(&db, "TABLE t; TABLE u").await;
    let mut writes = Vec::new();
    for (load, query) in crossed() {
        writes.push(start(&db, load, &query).await);
    }
    queued(&db, 2).await;
    commit(&pause).await;
    at_gate(&db, 2).await;
    commit(&reader).await;
    for write in writes {
        assert_eq!(finish(write).await, (1, 0, 0));
    }
    assert_eq!(
        db.select("TABLE t_new UNION ALL TABLE u_new").await,
        ["(1,new,0)", "(7,new,0)"]
    );
}

#[tokio::test]
async fn of_batches_that_gate_on_each_others_sources_just_one_gives_way() {
    let db = Db::with(&format!("{TABLE} {OTHER}")).await;
    let [one, other] = crossed();
    let one = hold(&db, &one.0, &one.1).await;
    let other = hold(&db, &other.0, &other.1).await;
    let ((Ok(_), lost) | (lost, Ok(_))) = tokio::join!(one.commit(), other.commit()) else {
        panic!("both gave way")
    };
    assert_error(lost, ErrorKind::Conflict, &["waits for this write"]);
    assert_eq!(db.leaves("t").await + db.leaves("u").await, 4);
}

#[tokio::test]
async fn a_writer_queued_behind_a_batch_does_not_keep_it_from_its_gate() {
    let db = Db::with(TABLE).await;
    let batch = hold(&db, &load(Mode::upsert(KEY)), &csv("1,a,1 3,c,1")).await;
    let file = start(&db, load(Mode::upsert(KEY)), &csv("1,a,2")).await;
    let query = start(
        &db,
        load(Mode::append()),
        "SELECT id + 1 AS id, p, v FROM t WHERE p = 'c'",
    )
    .await;
    queued(&db, 2).await;
    batch.commit().await.unwrap();
    assert_eq!(
        (finish(file).await, finish(query).await),
        ((0, 1, 0), (1, 0, 0))
    );
}
