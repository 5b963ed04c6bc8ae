//! Several writes in one commit, and tables and partitions made ahead.

use std::time::Duration;

use futures_util::stream;
use pgwright::{Batch, ErrorKind, Load, Mode, Schema, Source, Status, Target, col};

use crate::harness::{Db, assert_error, counts, load, t, written};

const OLD: &str =
    "CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old'), (2, 'old')";

pub struct Row {
    pub id: i64,
    pub v: &'static str,
}
pgwright::record!(Row { id, v });

async fn begin(db: &Db) -> Batch {
    db.writer().await.batch().await.unwrap()
}

#[tokio::test]
async fn tables_chunks_and_intervals_commit_together() {
    let db = Db::new().await;
    let day = |day: i32| {
        Load::new(
            t().partition_by(["day"]),
            Mode::overwrite_where(col("day").eq(day)),
        )
    };
    db.write(&day(1), "day,n\n1,100").await;
    let before = db.state().await;
    let mut batch = begin(&db).await;
    for (load, rows) in [
        (day(1), "1,1"),
        (day(2), "2,2\n2,3"),
        (load(Mode::append()), "2,4\n3,5"),
    ] {
        let report = batch
            .write(&load, db.source(&format!("day,n\n{rows}")))
            .await
            .unwrap();
        assert_eq!(report.status(), Status::Pending);
    }
    let totals = Load::new(Target::new("mart.totals").unwrap(), Mode::overwrite());
    batch
        .write(&totals, db.source("SELECT day, sum(n) FROM t GROUP BY day"))
        .await
        .unwrap();
    assert_eq!(db.state().await, before);

    let reports = batch.commit().await.unwrap();
    assert!(
        reports
            .iter()
            .all(|report| report.status() == Status::Committed)
    );
    assert_eq!(
        reports.iter().map(counts).collect::<Vec<_>>(),
        [(1, 0, 1), (2, 0, 0), (2, 0, 0), (3, 0, 0)]
    );
    assert_eq!(written(&reports[2]), ["day=2", "day=3+"]);
    assert_eq!(db.rows("mart.totals").await, ["(1,1)", "(2,9)", "(3,5)"]);
}

#[tokio::test]
async fn a_preload_flag_applies_once_for_each_table() {
    for flag in [Target::truncate_table, Target::recreate_table] {
        let db = Db::with(OLD).await;
        db.sql("CREATE TABLE u AS TABLE t").await;
        let mut batch = begin(&db).await;
        for (id, table) in (3..).zip(["t", "u", "public.t", "new", "u", "new"]) {
            let load = Load::new(flag(Target::new(table).unwrap()), Mode::append());
            batch.write(&load, [Row { id, v: "x" }]).await.unwrap();
        }
        let deleted: Vec<_> = batch
            .commit()
            .await
            .unwrap()
            .iter()
            .map(|report| counts(report).2)
            .collect();
        assert_eq!(deleted, [2, 2, 0, 0, 0, 0]);
        for (table, ids) in [
            ("t", ["(3)", "(5)"]),
            ("u", ["(4)", "(7)"]),
            ("new", ["(6)", "(8)"]),
        ] {
            assert_eq!(db.select(&format!("SELECT id FROM {table}")).await, ids);
        }
    }
}

#[tokio::test]
async fn a_failed_write_or_a_dry_run_leaves_no_trace_in_the_batch() {
    let db = Db::with(OLD).await;
    let reload = Load::new(t().truncate_table(), Mode::append());
    let mut batch = begin(&db).await;
    for (input, kind) in [
        ("id,v\n7,a\n7,b", ErrorKind::Constraint),
        ("id,v\n7,a\nx,b", ErrorKind::InvalidInput),
        ("id,w\n7,a", ErrorKind::SchemaMismatch),
        ("SELECT nope", ErrorKind::Database),
    ] {
        assert_error(batch.write(&reload, db.source(input)).await, kind, &[]);
    }
    batch
        .write(&reload.clone().dry_run(), db.source("id,v\n8,dry"))
        .await
        .unwrap();
    batch
        .write(&reload, db.source("id,v\n9,new"))
        .await
        .unwrap();
    let ends: Vec<_> = batch
        .commit()
        .await
        .unwrap()
        .iter()
        .map(|end| (end.status(), counts(end)))
        .collect();
    assert_eq!(
        ends,
        [
            (Status::RolledBack, (1, 0, 2)),
            (Status::Committed, (1, 0, 2))
        ]
    );
    assert_eq!(db.rows("t").await, ["(9,new)"]);
}

#[tokio::test]
async fn rollback_and_drop_undo_everything_and_free_the_locks() {
    let db = Db::with(OLD).await;
    let writer = db.writer().await;
    let before = db.state().await;
    let reload = Load::new(t().recreate_table(), Mode::append());
    for dropped in [true, false, true] {
        let mut batch = writer.batch().await.unwrap();
        batch.write(&reload, db.source("other\n1")).await.unwrap();
        if dropped {
            drop(batch);
        } else {
            assert_eq!(batch.rollback().await[0].status(), Status::RolledBack);
        }
        assert_eq!(db.state().await, before);
    }
    assert_eq!(
        counts(
            &writer
                .write(&load(Mode::overwrite()), [Row { id: 1, v: "" }])
                .await
                .unwrap()
        ),
        (1, 0, 2)
    );
}

#[tokio::test]
async fn a_call_that_is_dropped_half_way_fails_the_commit() {
    let db = Db::with(OLD).await;
    let append = load(Mode::append());
    let mut batch = begin(&db).await;
    batch.write(&append, [Row { id: 3, v: "x" }]).await.unwrap();
    let endless = Source::stream(stream::pending::<std::io::Result<Row>>());
    tokio::time::timeout(Duration::from_millis(100), batch.write(&append, endless))
        .await
        .unwrap_err();
    assert_error(
        batch.commit().await,
        ErrorKind::InvalidOptions,
        &["dropped half way"],
    );
    assert_eq!(db.rows("t").await.len(), 2);
}

#[tokio::test]
async fn a_users_statement_commits_with_the_batch_or_fails_it() {
    let db = Db::with("CREATE TABLE offsets (n int CHECK (n > 0))").await;
    // With a new partition, the commit has a gate to pass first.
    for target in [t(), Target::new("parted").unwrap().partition_by(["id"])] {
        let append = Load::new(target, Mode::append());
        let mut batch = begin(&db).await;
        batch.write(&append, db.source("id\n1")).await.unwrap();
        batch
            .client()
            .execute("INSERT INTO offsets VALUES (1)", &[])
            .await
            .unwrap();
        batch.commit().await.unwrap();

        let before = db.state().await;
        let mut batch = begin(&db).await;
        batch.write(&append, db.source("id\n2")).await.unwrap();
        batch
            .client()
            .execute("INSERT INTO offsets VALUES (0)", &[])
            .await
            .unwrap_err();
        assert_error(
            batch.write(&append, db.source("id\n3")).await,
            ErrorKind::Database,
            &["Batch::client"],
        );
        assert_error(
            batch.commit().await,
            ErrorKind::Database,
            &["Batch::client"],
        );
        assert_eq!(db.state().await, before);
    }
    assert_eq!(db.rows("offsets").await, ["(1)", "(1)"]);
}

#[tokio::test]
async fn a_writes_lock_timeout_ends_with_that_write() {
    let db = Db::with(OLD).await;
    let hasty = load(Mode::append()).lock_timeout(Duration::from_secs(2));
    let mut batch = begin(&db).await;
    for fails in [false, true] {
        assert_eq!(
            batch.write(&hasty, [Row { id: 3, v: "x" }]).await.is_err(),
            fails
        );
        let timeout: String = batch
            .client()
            .query_one("SHOW lock_timeout", &[])
            .await
            .unwrap()
            .get(0);
        assert_eq!(timeout, "1min");
    }
}

#[tokio::test]
async fn many_writes_hold_no_more_locks_than_twenty() {
    let db = Db::new().await;
    let modes = [
        Mode::upsert(["id", "v"]),
        Mode::append(),
        Mode::merge(["id"]),
    ];
    let loads = modes.map(|mode| Load::new(t().partition_by(["v"]), mode));
    let mut batch = begin(&db).await;
    let mut locks = Vec::new();
    for (id, load) in (1..=200).zip(loads.iter().cycle()) {
        let source = match id % 2 {
            0 => Source::from([Row { id, v: "a" }]),
            _ => Source::query("SELECT $1::bigint AS id, 'b' AS v", &[&id]),
        };
        batch.write(load, source).await.unwrap();
        if id == 20 || id == 200 {
            let held = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()";
            locks.push(
                batch
                    .client()
                    .query_one(held, &[])
                    .await
                    .unwrap()
                    .get::<_, i64>(0),
            );
        }
    }
    assert_eq!(locks[0], locks[1]);
    batch.commit().await.unwrap();
    assert_eq!(db.value("SELECT count(*) FROM t").await, "200");
}

#[tokio::test]
async fn ensure_table_makes_the_table_and_its_key_and_keeps_the_rows() {
    let db = Db::new().await;
    let writer = db.writer().await;
    let schema = Schema::of::<Row>();
    let upsert = Load::new(t().partition_by(["v"]), Mode::upsert(["id", "v"]));
    assert_eq!(
        writer
            .ensure_table(&upsert, &schema)
            .await
            .unwrap()
            .status(),
        Status::Committed
    );
    assert_eq!(db.columns("t").await, "id bigint, v text");
    let key = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'p'";
    assert_eq!(db.value(key).await, "PRIMARY KEY (id, v)");

    writer
        .write(&upsert, [Row { id: 1, v: "a" }])
        .await
        .unwrap();
    let before = db.state().await;
    for load in [
        upsert.clone(),
        load(Mode::overwrite()),
        load(Mode::sync(["id"])),
    ] {
        assert!(
            writer
                .ensure_table(&load, &schema)
                .await
                .unwrap()
                .warnings()
                .is_empty()
        );
    }
    let wider = Schema::new([("id", "bigint"), ("v", "text"), ("n", "numeric(4,1)")]);
    assert_error(
        writer.ensure_table(&upsert, &wider).await,
        ErrorKind::SchemaMismatch,
        &["--add-columns"],
    );
    assert_eq!(db.state().await, before);
    writer
        .ensure_table(&Load::new(t().add_columns(), Mode::append()), &wider)
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(1,a,)"]);
}

#[tokio::test]
async fn ensure_table_in_a_batch_takes_the_preload_flag() {
    let db = Db::with(OLD).await;
    let reload = Load::new(t().truncate_table(), Mode::append());
    let mut batch = begin(&db).await;
    assert_eq!(
        counts(
            &batch
                .ensure_table(&reload, &Schema::of::<Row>())
                .await
                .unwrap()
        ),
        (0, 0, 2)
    );
    batch
        .client()
        .execute("INSERT INTO t VALUES (3, 'mine')", &[])
        .await
        .unwrap();
    batch.write(&reload, [Row { id: 4, v: "x" }]).await.unwrap();
    batch.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(3,mine)", "(4,x)"]);
}

#[tokio::test]
async fn ensure_partitions_makes_what_rows_would_need_and_writes_none() {
    let db = Db::new().await;
    let writer = db.writer().await;
    let target = t().partition_by(["day(dt)", "shop"]);
    let ahead = || {
        db.source("SELECT DATE '2026-01-01' + n AS dt, 'a' AS shop FROM generate_series(0, 2) n")
    };
    assert_error(
        writer.ensure_partitions(&target, ahead()).await,
        ErrorKind::UnsupportedTarget,
        &["t"],
    );
    let append = Load::new(target.clone(), Mode::append());
    db.write(&append, "dt,shop,n\n2026-01-01,a,1").await;

    for target in [target.truncate_table(), t()] {
        assert_eq!(
            counts(&writer.ensure_partitions(&target, ahead()).await.unwrap()),
            (0, 0, 0)
        );
        assert_eq!((db.leaves("t").await, db.rows("t").await.len()), (3, 1));
    }
    assert_eq!(
        written(&db.write(&append, "dt,shop,n\n2026-01-03,a,1").await),
        ["dt=2026-01-03,shop=a"]
    );
    let partial = writer
        .ensure_partitions(&t(), db.source("dt\n2026-02-01"))
        .await;
    assert_error(partial, ErrorKind::SchemaMismatch, &["shop"]);

    let mut batch = writer.batch().await.unwrap();
    batch
        .ensure_partitions(&t(), db.source("dt,shop\n2026-02-01,b"))
        .await
        .unwrap();
    batch.commit().await.unwrap();
    assert_eq!(db.leaves("t").await, 4);
}

#[tokio::test]
async fn the_gate_forgets_partitions_that_a_later_write_dropped() {
    let db = Db::new().await;
    let nested = Load::new(t().partition_by(["id", "v"]), Mode::append());
    db.writer()
        .await
        .write(&nested, [Row { id: 1, v: "a" }])
        .await
        .unwrap();
    let mut batch = begin(&db).await;
    batch.write(&nested, [Row { id: 1, v: "b" }]).await.unwrap();
    batch
        .write(
            &Load::new(t().recreate_table(), Mode::append()),
            [Row { id: 2, v: "c" }],
        )
        .await
        .unwrap();
    batch.commit().await.unwrap();
    assert_eq!(db.rows("t").await, ["(2,c)"]);
}
