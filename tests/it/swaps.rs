//! What other snapshots see of a swap, and how much of the table a replacement reads and locks.

use pgwright::{Batch, Load, Mode, Report, col};

use crate::harness::{Db, counts, load};
use crate::locks::outsider;
use crate::methods::{DAYS, large, large_query, summary, swap};

/// Twenty partitions, and a DEFAULT one with a thousand rows of other days.
const MANY: &str =
    "CREATE TABLE t (day int, id int, v text, PRIMARY KEY (day, id)) PARTITION BY LIST (day);
    DO $$ BEGIN FOR day IN 1..20 LOOP
        EXECUTE format('CREATE TABLE t_%s PARTITION OF t FOR VALUES IN (%1$s)', day);
    END LOOP; END $$;
    CREATE TABLE rest PARTITION OF t DEFAULT;
    INSERT INTO t SELECT day, 0, 'old' FROM generate_series(1, 1020) AS day";

/// A write whose transaction is still open, so that its locks and its reading can be seen.
async fn uncommitted(db: &Db, load: &Load, input: &str) -> (Batch, Report) {
    let mut batch = db.writer().await.batch().await.unwrap();
    let report = batch.write(load, db.source(input)).await.unwrap();
    (batch, report)
}

async fn number(batch: &Batch, query: &str) -> i64 {
    batch.client().query_one(query, &[]).await.unwrap().get(0)
}

async fn scans_of_default(batch: &Batch) -> i64 {
    let scans = "SELECT seq_scan + idx_scan FROM pg_stat_xact_user_tables WHERE relname = 'rest'";
    number(batch, scans).await
}

#[tokio::test]
async fn an_older_snapshot_finds_a_swapped_partition_full_and_a_new_one_empty() {
    let inputs = [
        (large(&[1, 3]), 15_000),
        (
            format!("{} UNION ALL {}", large_query(1), large_query(3)),
            20_000,
        ),
        ("day,id,v\n1,5,new\n1,6,new\n3,5,new".to_owned(), 2),
    ];
    for (input, rows) in inputs {
        let db = Db::with(DAYS).await;
        let older = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1";
        let older = outsider(&db, older).await;
        let report = db.write(&swap(Mode::recreate_partition()), &input).await;
        assert_eq!(summary(report.methods()), "attach 1, swap 1");
        for (table, expected) in [
            ("one", rows),
            ("t WHERE day = 1", rows),
            ("t WHERE day = 3", 0),
        ] {
            let count = format!("SELECT count(*) FROM {table}");
            let seen: i64 = older.query_one(&count, &[]).await.unwrap().get(0);
            assert_eq!(seen, expected, "{table}");
        }
    }
}

#[tokio::test]
async fn staged_rows_pass_through_the_client_unchanged() {
    let db = Db::with(
        r"CREATE TABLE t (day int, id int, v text, f float8, b bytea, a int[], i interval, j json)
            PARTITION BY LIST (day);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
        CREATE TABLE source AS
        SELECT 1 + id % 2 AS day, id, (ARRAY[E'a\t\n\\.\\N', '', NULL, '\.', repeat(md5(id::text), 40)])[1 + id % 5] AS v,
            1 / id::float8 AS f, int4send(id) AS b, ARRAY[id, NULL] AS a, -id * interval '1 mon -1.5 s' AS i,
            E'[1,\n 2]'::json AS j
        FROM generate_series(1, 30000) AS id",
    )
    .await;
    let report = db
        .write(&swap(Mode::overwrite()), "SELECT * FROM source")
        .await;
    assert_eq!(summary(report.methods()), "swap 2");
    assert_eq!(counts(&report), (30_000, 0, 0));
    assert!(db.rows("t").await == db.rows("source").await);
}

#[tokio::test]
async fn a_swap_beside_an_open_cursor_replaces_rows_and_keeps_the_connection() {
    let db = Db::with(DAYS).await;
    let mut batch = db.writer().await.batch().await.unwrap();
    let cursor = "DECLARE open CURSOR FOR SELECT 1";
    batch.client().batch_execute(cursor).await.unwrap();
    let rows = db.source("day,id,v\n1,5,new");
    let replace = swap(Mode::recreate_partition());
    let report = batch.write(&replace, rows).await.unwrap();
    batch.commit().await.unwrap();
    assert!(report.warnings()[0].contains("open cursor"));
    assert_eq!(db.rows("one").await, ["(1,5,new)"]);
}

#[tokio::test]
async fn a_swap_by_predicate_locks_no_partition_that_it_prunes() {
    let db = Db::with(MANY).await;
    let third_day = swap(Mode::overwrite_where(col("day").eq(3)));
    let (batch, report) = uncommitted(&db, &third_day, "day,id,v\n3,1,new").await;
    assert_eq!(summary(report.methods()), "swap 1");
    let locked =
        "SELECT count(DISTINCT relation) FROM pg_locks JOIN pg_inherits ON inhrelid = relation
        WHERE pid = pg_backend_pid() AND inhparent = 't'::regclass";
    // The new partition and the DEFAULT one.
    assert_eq!(number(&batch, locked).await, 2);
}

#[tokio::test]
async fn a_swap_of_many_partitions_reads_the_default_one_once_and_leaves_it_as_it_was() {
    let db = Db::with(&format!("{MANY}; ALTER TABLE t ADD CHECK (id >= 0)")).await;
    let default = "SELECT pg_get_expr(relpartbound, oid), relfilenode,
        ARRAY(SELECT (conname, conislocal, coninhcount, conparentid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1),
        ARRAY(SELECT (attislocal, attinhcount) FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum)
        FROM pg_class c WHERE relname = 'rest'";
    let before = db.select(default).await;
    let input = large(&Vec::from_iter(1..=20));
    let (batch, report) = uncommitted(&db, &swap(Mode::recreate_partition()), &input).await;
    assert_eq!(summary(report.methods()), "swap 20");
    assert_eq!(scans_of_default(&batch).await, 1);
    batch.commit().await.unwrap();
    assert_eq!(db.select(default).await, before);
    assert_eq!(db.value("SELECT count(*) FROM t").await, "31000");
}

#[tokio::test]
async fn many_values_of_a_default_partition_are_replaced_in_one_reading() {
    let db = Db::with(&format!(
        "{MANY}; ALTER TABLE t DROP CONSTRAINT t_pkey; CREATE INDEX ON t (v)"
    ))
    .await;
    let input = large(&Vec::from_iter(11..=510));
    let (batch, report) = uncommitted(&db, &load(Mode::recreate_partition()), &input).await;
    assert_eq!(summary(report.methods()), "dml 1, copy 10");
    assert_eq!(counts(&report), (30_000, 0, 500));
    assert_eq!(scans_of_default(&batch).await, 1);
    batch.commit().await.unwrap();
    assert_eq!(db.value("SELECT count(*) FROM t").await, "30520");
}

#[tokio::test]
async fn a_default_partition_that_cannot_be_set_aside_is_named_as_the_reason() {
    let db = Db::with(MANY).await;
    db.sql(
        "CREATE INDEX by_value ON ONLY t (v); CREATE INDEX own ON t_1 (v);
         ALTER INDEX by_value ATTACH PARTITION own",
    )
    .await;
    let report = db
        .write(&swap(Mode::recreate_partition()), "day,id,v\n1,1,new")
        .await;
    assert_eq!(summary(report.methods()), "dml 1");
    assert!(report.warnings()[0].contains("the DEFAULT partition beside it"));
}
