//! A write does not start over for what it could have foreseen, nor run a query again for a
//! fallback.

use pgwright::{Bulk, ErrorKind, HazardKind, Method, Mode, Source, Strategy, Writer};

use crate::harness::proxy::Proxy;
use crate::harness::{Db, assert_error, load, t, written};

const TABLE: &str = "CREATE SEQUENCE runs;
    CREATE TABLE t (day int, id int NOT NULL) PARTITION BY LIST (day);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1)";

struct Row {
    day: i32,
    id: i32,
}
pgwright::record!(Row { day, id });

/// One row, whose id says how many times any such query has run.
fn counting(day: i32) -> String {
    format!("SELECT {day} AS day, nextval('runs')::int AS id")
}

#[tokio::test]
async fn a_query_that_adds_a_partition_runs_once_in_any_transaction() {
    let db = Db::with(TABLE).await;
    let writer = db.writer().await;
    let append = load(Mode::append());

    let mut batch = writer.batch().await.unwrap();
    let report = batch.write(&append, db.source(&counting(2))).await.unwrap();
    assert_eq!(written(&report), ["day=2+"]);
    batch.commit().await.unwrap();

    let mut client = db.client().await;
    let mut transaction = client.transaction().await.unwrap();
    append
        .write_in(&mut transaction, db.source(&counting(3)))
        .await
        .unwrap();
    transaction.commit().await.unwrap();

    let mut batch = writer.batch().await.unwrap();
    batch
        .ensure_partitions(&t(), db.source(&counting(4)))
        .await
        .unwrap();
    batch.commit().await.unwrap();

    assert_eq!(db.rows("t").await, ["(2,1)", "(3,2)"]);
    assert_eq!(db.value("SELECT last_value FROM runs").await, "3");
}

#[cfg(feature = "jobs")]
#[tokio::test]
async fn a_job_that_adds_a_partition_runs_its_query_once() {
    let db = Db::with(TABLE).await;
    let text = format!("[[write]]\ntable = 't'\nquery = \"{}\"", counting(2));
    let job = pgwright::Job::parse(&text, "count.toml").unwrap();
    pgwright::JobRun::new(job)
        .run(&db.writer().await)
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(2,1)"]);
}

#[tokio::test]
async fn a_batch_takes_the_lock_that_its_rows_need_at_once() {
    let db = Db::with(TABLE).await;
    let proxy = Proxy::to(db.url()).await;
    let writer = Writer::connect(proxy.url()).await.unwrap();
    for bulk in [Bulk::Never, Bulk::Always] {
        for (day, function) in [
            (1, "pg_advisory_xact_lock_shared("),
            (2, "pg_advisory_xact_lock("),
        ] {
            let mut batch = writer.clone().bulk(bulk).batch().await.unwrap();
            proxy.take_transcript();
            batch
                .write(&load(Mode::append()), &[Row { day, id: 1 }])
                .await
                .unwrap();
            let sent = proxy.take_transcript().statements;
            let first_lock = sent
                .iter()
                .find(|statement| statement.sql.contains("pg_advisory"));
            assert!(first_lock.unwrap().sql.contains(function), "{sent:#?}");
            // The savepoint around a catalog query is always rolled back.
            let starts_over =
                |sql: &str| sql.contains("ROLLBACK") && !sql.contains("pgwright_plan");
            assert!(
                !sent.iter().any(|statement| starts_over(&statement.sql)),
                "{sent:#?}"
            );
            batch.rollback().await;
        }
    }
}

#[tokio::test]
async fn a_new_partition_late_in_a_streamed_input_is_still_added_in_a_batch() {
    let db = Db::with(TABLE).await;
    let rows: Vec<Row> = (0..200_000)
        .map(|id| Row {
            day: if id < 199_999 { 1 } else { 2 },
            id,
        })
        .collect();
    let mut batch = db.writer().await.bulk(Bulk::Auto).batch().await.unwrap();
    let report = batch.write(&load(Mode::append()), &rows).await.unwrap();
    batch.commit().await.unwrap();
    let methods: Vec<Method> = report
        .methods()
        .iter()
        .map(|chosen| chosen.method())
        .collect();
    assert_eq!(methods, [Method::Copy, Method::Attach]);
    assert_eq!(db.value("SELECT count(*) FROM t").await, "200000");
}

#[tokio::test]
async fn an_iterator_that_needs_a_partition_can_be_planned_in_a_transaction() {
    let db = Db::with(TABLE).await;
    let mut client = db.client().await;
    let mut transaction = client.transaction().await.unwrap();
    let rows = || Source::iter([Row { day: 2, id: 1 }]);
    let append = load(Mode::append());
    let plan = append.plan_in(&mut transaction, rows()).await.unwrap();
    let hazards: Vec<HazardKind> = plan.hazards().iter().map(|hazard| hazard.kind()).collect();
    assert_eq!(
        hazards,
        [HazardKind::BlocksWriters, HazardKind::BlocksReaders]
    );
    let report = append.write_in(&mut transaction, rows()).await.unwrap();
    assert_eq!(written(&report), ["day=2+"]);
}

#[tokio::test]
async fn a_fallback_keeps_the_staged_rows() {
    let db = Db::with(TABLE).await;
    let writer = db.writer().await;
    let swap = load(Mode::recreate_partition()).strategy(Strategy::Swap);
    let refused = "SELECT 1 AS day, nullif(nextval('runs')::int, 1) AS id";
    assert_error(
        writer.write(&swap, db.source(refused)).await,
        ErrorKind::Constraint,
        &["\"one\""],
    );
    assert_eq!(db.value("SELECT last_value FROM runs").await, "1");
}
