//! A merge or a sync locks and reads its slice of a table, and no more.

use pgwright::{Action, Clause, Mode, Predicate, Report, Source};

use crate::harness::{Db, counts, load};

const KEY: [&str; 2] = ["day", "id"];

/// A trigger that spares rows, which looks like another session's change. So a sync is tried again.
pub const SPARE: &str =
    "CREATE FUNCTION spare() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER spare BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION spare()";

/// A table `t` with the partitions `t_0` to `t_{last}`, where `bound` has `%1$s` for that number.
/// Each of the `days` has the rows 1 and 2.
async fn partitioned(by: &str, bound: &str, last: u32, days: &str) -> Db {
    Db::with(&format!(
        "CREATE TABLE t (day int, id int, v text) PARTITION BY {by};
         DO $$ BEGIN FOR n IN 0..{last} LOOP
             EXECUTE format('CREATE TABLE t_%1$s PARTITION OF t FOR VALUES {bound}', n);
         END LOOP; END $$;
         INSERT INTO t SELECT day, id, 'old' FROM generate_series({days}) day, generate_series(1, 2) id"
    ))
    .await
}

async fn listed(last: u32) -> Db {
    partitioned("LIST (day)", "IN (%1$s)", last, &format!("0, {last}")).await
}

/// Each range holds ten days.
async fn ranged(last: u32) -> Db {
    let days = format!("0, {last}0, 10");
    partitioned(
        "RANGE (day)",
        "FROM (%1$s * 10) TO (%1$s * 10 + 10)",
        last,
        &days,
    )
    .await
}

/// Writes and commits. Returns the report, and the first column of `query` just before the commit.
async fn observed(db: &Db, mode: Mode, rows: &str, query: &str) -> (Report, Vec<String>) {
    let writer = db.writer().await;
    let mut batch = writer.batch().await.unwrap();
    let rows = format!("SELECT * FROM ({rows}) AS input (day, id, v)");
    let report = batch
        .write(&load(mode), Source::query(rows, &[]))
        .await
        .unwrap();
    let found = batch.client().query(query, &[]).await.unwrap();
    batch.commit().await.unwrap();
    (report, found.iter().map(|row| row.get(0)).collect())
}

/// Asserts the rows inserted, updated and deleted, and the numbers of the partitions locked.
async fn check(db: &Db, mode: Mode, rows: &str, changed: (u64, u64, u64), locked: &[u32]) {
    let locks =
        "SELECT DISTINCT substr(relname, 3) FROM pg_locks JOIN pg_class c ON c.oid = relation
                 WHERE pid = pg_backend_pid() AND relispartition AND relkind IN ('r', 'f')";
    let (report, found) = observed(db, mode, rows, locks).await;
    let mut found: Vec<u32> = found.iter().map(|number| number.parse().unwrap()).collect();
    found.sort_unstable();
    assert_eq!((counts(&report), &found[..]), (changed, locked), "{rows}");
}

fn sync_where(predicate: &str) -> Mode {
    Mode::sync_where(KEY, Predicate::sql(predicate))
}

#[tokio::test]
async fn a_sync_locks_only_the_partitions_of_its_predicate() {
    let db = listed(9).await;
    // With a second unique index, each action is a statement of its own.
    for (day, setup) in [
        (1, "SELECT 1"),
        (
            4,
            "CREATE UNIQUE INDEX ON t (day, id, v); CREATE UNIQUE INDEX ON t (day, (v || id))",
        ),
    ] {
        db.sql(setup).await;
        let rows = format!("VALUES ({day}, 1, 'new'), ({day}, 3, 'new')");
        check(
            &db,
            sync_where(&format!("day = {day}")),
            &rows,
            (1, 1, 1),
            &[day],
        )
        .await;
        let only_inserts = format!("{rows}, ({day}, 4, 'new')");
        let by_table = format!("t.day = abs({day})");
        check(&db, sync_where(&by_table), &only_inserts, (1, 0, 0), &[day]).await;
        check(&db, sync_where(&by_table), &rows, (0, 0, 1), &[day]).await;
    }
}

#[tokio::test]
async fn ranges_and_hashes_are_pruned_too() {
    let rows = "VALUES (30, 1, 'new'), (30, 3, 'new')";
    let db = ranged(9).await;
    check(&db, sync_where("day = abs(30)"), rows, (1, 1, 1), &[3]).await;

    let db = partitioned("HASH (day)", "WITH (MODULUS 8, REMAINDER %1$s)", 7, "0, 40").await;
    let home = db
        .value("SELECT substr(tableoid::regclass::text, 3) FROM t WHERE day = 30")
        .await;
    check(
        &db,
        sync_where("day = 30"),
        rows,
        (1, 1, 1),
        &[home.parse().unwrap()],
    )
    .await;
}

#[tokio::test]
async fn a_clause_for_missing_rows_is_as_wide_as_its_condition() {
    let db = listed(9).await;
    let mode = Mode::merge(KEY).delete_missing_if("target.day = 3");
    let rows = "VALUES (3, 1, 'new'), (5, 1, 'new'), (6, 3, 'new')";
    check(&db, mode, rows, (1, 2, 1), &[3, 5, 6]).await;
}

#[tokio::test]
async fn a_condition_that_can_fail_is_tested_on_missing_rows_only() {
    let db = Db::with(
        "CREATE TABLE t (day int, id int, v text); INSERT INTO t VALUES (1, 1, 'x'), (1, 2, '7')",
    )
    .await;
    let mode = Mode::merge(KEY).delete_missing_if("target.v::int = 7");
    check(&db, mode, "VALUES (1, 1, 'y')", (0, 1, 1), &[]).await;
}

#[tokio::test]
async fn a_predicate_that_reads_the_table_is_evaluated_once() {
    let db = listed(2).await;
    db.sql("CREATE UNIQUE INDEX ON t (day, (v || id))").await;
    // After the delete, it would be true of no row.
    let mode = sync_where("day = (SELECT max(day) FROM t WHERE id = 2 AND day > 1)");
    check(&db, mode, "VALUES (2, 1, 'new')", (0, 1, 1), &[0, 1, 2]).await;
    assert_eq!(db.rows("t_2").await, ["(2,1,new)"]);
}

#[tokio::test]
async fn a_merge_is_pruned_however_many_partitions_it_has_rows_for() {
    let even: Vec<u32> = (0..140).step_by(2).collect();
    for (db, days) in [
        (listed(139).await, "0, 139, 2"),
        (ranged(139).await, "0, 1390, 20"),
    ] {
        let classified = Mode::merge(KEY).update_if("true");
        for (mode, value) in [(Mode::merge(KEY), "a"), (classified, "b")] {
            let rows = format!("SELECT day, 1, '{value}' FROM generate_series({days}) day");
            check(&db, mode, &rows, (0, 70, 0), &even).await;
        }
    }
}

#[tokio::test]
async fn a_default_partition_is_reached_without_the_others() {
    for db in [listed(9).await, ranged(9).await] {
        db.sql("CREATE TABLE t_99 PARTITION OF t DEFAULT; INSERT INTO t VALUES (500, 1, 'old'), (NULL, 1, 'old')").await;
        let rows = "VALUES (500, 1, 'new'), (501, 1, 'new'), (0, 1, 'new')";
        check(
            &db,
            Mode::merge(KEY).update_if("true"),
            rows,
            (1, 2, 0),
            &[0, 99],
        )
        .await;
        let no_rows = "SELECT 1, 1, '' WHERE false";
        check(&db, sync_where("day IS NULL"), no_rows, (0, 0, 1), &[99]).await;
    }
}

#[tokio::test]
async fn rows_with_no_partition_match_nothing_and_lock_nothing() {
    let db = listed(9).await;
    let mode = Mode::merge(KEY).when(Clause::matched(Action::Delete));
    check(
        &db,
        mode.clone(),
        "VALUES (2, 1, ''), (50, 1, '')",
        (0, 0, 1),
        &[2],
    )
    .await;
    check(&db, mode, "VALUES (50, 1, '')", (0, 0, 0), &[]).await;
}

#[tokio::test]
async fn a_foreign_partition_outside_the_slice_is_left_alone() {
    let db = listed(2).await;
    // A wrapper with no handler fails any statement that plans its table.
    db.sql(
        "CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
         CREATE FOREIGN TABLE t_9 PARTITION OF t FOR VALUES IN (9) SERVER nowhere",
    )
    .await;
    check(
        &db,
        sync_where("day = 1"),
        "VALUES (1, 1, 'new'), (1, 3, 'new')",
        (1, 1, 1),
        &[1],
    )
    .await;
    let mode = Mode::merge(KEY).delete_missing_if("target.day = 2");
    check(&db, mode, "VALUES (2, 1, 'new')", (0, 1, 1), &[2]).await;
}

#[tokio::test]
async fn a_slice_of_a_plain_table_is_read_through_its_index() {
    let db = Db::with(
        "CREATE TABLE t (day int, id int, v text, PRIMARY KEY (day, id));
         INSERT INTO t SELECT n / 10, n % 10, 'old' FROM generate_series(0, 49999) n; ANALYZE t",
    )
    .await;
    let read = "SELECT (seq_tup_read + idx_tup_fetch)::text FROM pg_stat_xact_user_tables WHERE relname = 't'";
    let modes = [
        (7, sync_where("day = 7")),
        (8, Mode::merge(KEY).delete_missing_if("target.day = 8")),
    ];
    for (day, mode) in modes {
        let (report, read) = observed(&db, mode, &format!("VALUES ({day}, 1, 'new')"), read).await;
        assert_eq!(counts(&report), (0, 1, 9));
        assert!(read[0].parse::<u32>().unwrap() < 200, "{read:?}");
    }
}

#[tokio::test]
async fn ranges_that_overlap_beneath_different_parents_are_all_searched() {
    let db = Db::with(
        "CREATE TABLE t (region text, day int, id int, v text) PARTITION BY LIST (region);
         CREATE TABLE a PARTITION OF t FOR VALUES IN ('a') PARTITION BY RANGE (day);
         CREATE TABLE b PARTITION OF t FOR VALUES IN ('b') PARTITION BY RANGE (day);
         CREATE TABLE a_0 PARTITION OF a FOR VALUES FROM (0) TO (10);
         CREATE TABLE a_10 PARTITION OF a FOR VALUES FROM (10) TO (20);
         CREATE TABLE b_0 PARTITION OF b FOR VALUES FROM (5) TO (10);
         CREATE TABLE b_10 PARTITION OF b FOR VALUES FROM (10) TO (100);
         INSERT INTO t VALUES ('a', 1, 1, 'old'), ('a', 15, 2, 'old'), ('b', 50, 3, 'old')",
    )
    .await;
    let classified = Mode::merge(KEY).update_if("true");
    for (mode, v) in [(Mode::merge(KEY), "x"), (classified, "y")] {
        let rows = format!("region,day,id,v\na,1,1,{v}\na,15,2,{v}\nb,50,3,{v}");
        assert_eq!(counts(&db.write(&load(mode), &rows).await), (0, 3, 0));
    }
}

#[tokio::test]
async fn a_sync_that_is_tried_again_keeps_writers_out_of_its_slice_alone() {
    let db = listed(9).await;
    db.sql(SPARE).await;
    let locks = "SELECT relation::regclass::text FROM pg_locks
                 WHERE pid = pg_backend_pid() AND mode = 'ShareRowExclusiveLock' ORDER BY 1";
    let (report, locked) =
        observed(&db, sync_where("day = 4"), "VALUES (4, 1, 'new')", locks).await;
    assert_eq!(counts(&report), (0, 1, 0));
    assert_eq!(locked, ["t", "t_4"]);
}
