//! A large upsert, merge or sync leaves out the rows that the table has already.

use pgwright::{ErrorKind, Mode, col};

use crate::harness::transcript::FastPath;
use crate::harness::{Db, counts, load, written};
use crate::locks::{commit, hold, outsider, queued, start};
use crate::methods::{DAYS, large};

const KEY: [&str; 2] = ["day", "id"];

/// It holds what `large(&[1, 2])` gives, and one more row in each partition.
async fn table() -> Db {
    Db::with(&format!(
        "{DAYS}; UPDATE t SET id = 0;
         INSERT INTO t SELECT 1 + id % 2, id, 'new' || lpad(id::text, 20, '0') FROM generate_series(1, 30000) AS id"
    ))
    .await
}

/// With one changed row, and one for a new partition.
fn input() -> String {
    large(&[1, 2]).replace("\n1,8,new", "\n1,8,changed") + "3,1,added\n"
}

#[tokio::test]
async fn only_what_differs_is_written_and_all_is_counted() {
    for (mode, deleted, partitions) in [
        (Mode::sync(KEY), 2, &["day=1", "day=2", "day=3+"][..]),
        (
            Mode::sync_where(KEY, col("v").ne("old")),
            0,
            &["day=1", "day=3+"],
        ),
        (Mode::merge(KEY), 0, &["day=1", "day=3+"]),
        (Mode::upsert(KEY), 0, &["day=1", "day=3+"]),
    ] {
        let db = table().await;
        let (report, paths) = db.write_tapped(&load(mode), &input()).await;
        assert!(paths.contains(&FastPath::LeftOut));
        assert_eq!(counts(&report), (1, 1, deleted));
        let rows = report.rows();
        assert_eq!((rows.read(), rows.unchanged()), (30_001, 29_999));
        assert_eq!(written(&report), partitions);
        let count = db.value("SELECT count(*) FROM t").await;
        assert_eq!(count, (30_003 - deleted).to_string());
    }
}

#[tokio::test]
async fn the_table_is_not_read_if_most_rows_differ_or_the_input_covers_little_of_it() {
    let db = table().await;
    let changed = large(&[1, 2]).replace("new", "newer");
    let (report, paths) = db.write_tapped(&load(Mode::sync(KEY)), &changed).await;
    assert_eq!(counts(&report), (0, 30_000, 2));
    assert!(!paths.contains(&FastPath::ReadBack));

    db.sql("INSERT INTO t SELECT 1 + id % 2, -id, repeat('x', 500) FROM generate_series(1, 20000) AS id")
        .await;
    let (report, paths) = db.write_tapped(&load(Mode::upsert(KEY)), &changed).await;
    assert_eq!(report.rows().unchanged(), 30_000);
    assert!(!paths.contains(&FastPath::ReadBack));
}

#[tokio::test]
async fn a_key_that_repeats_one_that_was_left_out_is_a_duplicate() {
    let db = table().await;
    let identical = format!("1,2,new{:020}\n", 2);
    for again in ["1,2,other\n", &identical] {
        let repeated = large(&[1, 2]) + again;
        let words = ["line 3", "line 30002"];
        db.refuses(
            &load(Mode::sync(KEY)),
            &repeated,
            ErrorKind::DuplicateKey,
            &words,
        )
        .await;
    }
    // The identical row comes last, and so wins.
    let repeated = large(&[1, 2]).replace("v\n", "v\n1,2,other\n");
    let report = db.write(&load(Mode::upsert(KEY)), &repeated).await;
    assert_eq!((counts(&report), report.rows().skipped()), ((0, 0, 0), 1));
}

#[tokio::test]
async fn the_server_says_which_keys_are_equal() {
    let db = Db::with("CREATE TABLE t (k numeric UNIQUE, amount numeric(8, 2), v text)").await;
    let rest: String = (100..30_000)
        .map(|k| format!("{k},1.5,{k:030}\n"))
        .collect();
    let sync = load(Mode::sync(["k"]));
    db.write(&sync, &format!("k,amount,v\n7.0,1,a\n{rest}"))
        .await;
    let respelt = format!("k,amount,v\n7.00,1,a\n{rest}");
    let (report, paths) = db.write_tapped(&sync, &respelt).await;
    assert!(paths.contains(&FastPath::LeftOut));
    assert_eq!(counts(&report), (0, 1, 0));

    db.sql("INSERT INTO t VALUES (NULL, 1, 'no key')").await;
    assert_eq!(counts(&db.write(&sync, &respelt).await), (0, 0, 1));
}

#[tokio::test]
async fn a_bad_row_is_named_though_the_rows_before_it_are_left_out() {
    let db = table().await;
    db.sql("ALTER TABLE t ADD CHECK (v <> 'bad')").await;
    let bad = large(&[1, 2]) + "1,30001,bad\n";
    db.refuses(
        &load(Mode::sync(KEY)),
        &bad,
        ErrorKind::Constraint,
        &["line 30002"],
    )
    .await;
}

#[tokio::test]
async fn an_upsert_still_takes_turns_with_writers_of_its_unchanged_rows() {
    let db = table().await;
    let upsert = load(Mode::upsert(KEY));
    let other = outsider(&db, "UPDATE t SET v = 'theirs' WHERE id = 4").await;
    let write = start(&db, upsert.clone(), &large(&[1, 2])).await;
    queued(&db, 1).await;
    commit(&other).await;
    assert_eq!(counts(&write.await.unwrap().unwrap()), (0, 1, 0));

    let batch = hold(&db, &upsert, &large(&[1, 2])).await;
    let free = "SELECT count(*) FROM (SELECT FROM t WHERE id > 0 FOR UPDATE SKIP LOCKED) AS free";
    assert_eq!(db.value(free).await, "0");
    // Other keys can be written meanwhile.
    let beside = db.write(&upsert, "day,id,v\n1,-1,new\n1,0,changed\n").await;
    assert_eq!(counts(&beside), (1, 1, 0));
    batch.commit().await.unwrap();
}

#[tokio::test]
async fn a_clause_for_missing_rows_reaches_partitions_that_the_input_lacks() {
    let db = table().await;
    db.sql(
        "CREATE TABLE nine PARTITION OF t FOR VALUES IN (9); INSERT INTO t VALUES (9, 1, 'old')",
    )
    .await;
    for (condition, deleted) in [("target.day = 9", 1), ("length(target.v) = 3", 2)] {
        let merge = load(Mode::merge(KEY).delete_missing_if(condition));
        let report = db.write(&merge, &large(&[1, 2])).await;
        assert_eq!(counts(&report), (0, 0, deleted));
    }
}
