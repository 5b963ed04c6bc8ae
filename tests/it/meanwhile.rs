//! What other sessions do to a table while a bulk method loads it.

use pgwright::{ErrorKind, Load, Mode, Predicate, Report, Result, col};
use tokio::task::JoinHandle;
use tokio_postgres::Client;

use crate::harness::{Db, assert_error, load};
use crate::locks::{commit, outsider, queued, start};
use crate::methods::{DAYS, large, large_query, plan_and_write, summary, swap};

/// Storing the row with id 7 waits for an advisory lock. Only an IMMUTABLE function in a CHECK
/// leaves the bulk methods open.
pub const PAUSES: &str = "CREATE FUNCTION pause(int) RETURNS bool LANGUAGE plpgsql IMMUTABLE
        AS 'BEGIN PERFORM pg_advisory_lock_shared(7), pg_advisory_unlock_shared(7); RETURN true; END';
    ALTER TABLE t ADD CHECK (id <> 7 OR pause(id));
    CREATE TABLE audit (id int);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NULL; END'";

/// A write that has stopped in the middle of its rows.
pub struct Paused {
    pause: Client,
    write: JoinHandle<Result<Report>>,
}

impl Paused {
    pub async fn start(db: &Db, load: Load, input: &str) -> Self {
        let pause = outsider(db, "SELECT pg_advisory_xact_lock(7)").await;
        let write = start(db, load, input).await;
        queued(db, 1).await;
        Self { pause, write }
    }

    pub async fn resume(self) -> Result<Report> {
        commit(&self.pause).await;
        self.write.await.unwrap()
    }
}

async fn table() -> Db {
    Db::with(&format!("{DAYS}; {PAUSES}")).await
}

async fn in_background(db: &Db, sql: &'static str) -> JoinHandle<()> {
    let client = db.client().await;
    tokio::spawn(async move { client.batch_execute(sql).await.unwrap() })
}

#[tokio::test]
async fn a_trigger_that_is_made_while_a_new_partition_loads_sees_every_row() {
    for (input, rows) in [(large(&[3]), "30000"), (large_query(3), "20000")] {
        let db = table().await;
        let paused = Paused::start(&db, load(Mode::append()), &input).await;
        db.sql("CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()")
            .await;
        let report = paused.resume().await.unwrap();
        assert_eq!(
            report.methods()[0].to_string(),
            "dml for 1 partition, because the table has the trigger note"
        );
        assert_eq!(db.value("SELECT count(*) FROM audit").await, rows);
    }
}

#[tokio::test]
async fn ddl_and_maintenance_wait_for_a_swap_and_then_succeed() {
    let cases = [
        (
            "CREATE INDEX CONCURRENTLY by_v ON one (v)",
            "SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_v'::regclass",
        ),
        (
            "ALTER TABLE t DETACH PARTITION one",
            "SELECT count(*) = 1 FROM t",
        ),
        (
            "ALTER TABLE t DETACH PARTITION one CONCURRENTLY",
            "SELECT count(*) = 1 FROM t",
        ),
        (
            "CREATE TRIGGER note AFTER INSERT ON one FOR EACH ROW EXECUTE FUNCTION note()",
            "SELECT count(*) = 1 FROM pg_trigger",
        ),
        (
            "CREATE STATISTICS pair ON id, v FROM one",
            "SELECT count(*) = 1 FROM pg_statistic_ext",
        ),
    ];
    for (statement, holds) in cases {
        let db = table().await;
        let paused = Paused::start(&db, swap(Mode::recreate_partition()), &large(&[1])).await;
        let maintenance = in_background(&db, statement).await;
        queued(&db, 2).await;
        assert_eq!(summary(paused.resume().await.unwrap().methods()), "swap 1");
        maintenance.await.unwrap();
        assert_eq!(db.value(holds).await, "t", "{statement}");
        assert_eq!(db.value("SELECT count(*) FROM one").await, "30000");
    }
}

#[tokio::test]
async fn a_swap_replaces_rows_if_an_index_build_waits_for_it_already() {
    let db = table().await;
    let query = "SELECT 1 AS day, 1 AS id, pause(7)::text AS v";
    let paused = Paused::start(&db, swap(Mode::recreate_partition()), query).await;
    let build = in_background(&db, "CREATE INDEX CONCURRENTLY by_v ON one (v)").await;
    queued(&db, 2).await;
    let report = paused.resume().await.unwrap();
    build.await.unwrap();
    assert_eq!(summary(report.methods()), "dml 1");
    assert_eq!(db.rows("one").await, ["(1,1,true)"]);
}

#[tokio::test]
async fn a_swap_replaces_rows_if_other_maintenance_waits_for_its_transaction() {
    let db = table().await;
    let mut batch = db.writer().await.batch().await.unwrap();
    let lock = "SELECT pg_advisory_xact_lock(8)";
    batch.client().batch_execute(lock).await.unwrap();
    let maintenance = in_background(&db, "ANALYZE one; SELECT pg_advisory_xact_lock(8)").await;
    queued(&db, 1).await;
    let rows = db.source("day,id,v\n1,2,new");
    let replace = swap(Mode::recreate_partition());
    let report = batch.write(&replace, rows).await.unwrap();
    batch.commit().await.unwrap();
    maintenance.await.unwrap();
    assert!(report.warnings()[0].contains("another session is maintaining the table"));
    assert_eq!(db.rows("one").await, ["(1,2,new)"]);
}

#[tokio::test]
async fn a_swap_loses_nothing_that_needs_no_lock_to_be_added() {
    let cases = [
        (
            "GRANT SELECT ON one TO PUBLIC",
            "SELECT has_table_privilege('public', 'one', 'SELECT')",
            "swap 1",
        ),
        (
            "GRANT SELECT (v) ON one TO PUBLIC",
            "SELECT has_column_privilege('public', 'one', 'v', 'SELECT')",
            "dml 1",
        ),
        (
            "CREATE VIEW first AS TABLE one",
            "SELECT count(*) = 30000 FROM first",
            "dml 1",
        ),
    ];
    for (statement, holds, method) in cases {
        let db = table().await;
        let paused = Paused::start(&db, swap(Mode::recreate_partition()), &large(&[1])).await;
        db.sql(statement).await;
        assert_eq!(summary(paused.resume().await.unwrap().methods()), method);
        assert_eq!(db.value(holds).await, "t", "{statement}");
    }
}

#[tokio::test]
async fn another_sessions_row_does_not_stand_in_for_one_outside_the_predicate() {
    let first_day = load(Mode::overwrite_where(col("day").eq(1)));
    let db = table().await;
    let paused = Paused::start(&db, first_day.clone(), &large(&[1])).await;
    db.sql("INSERT INTO t VALUES (1, 0, 'app')").await;
    assert_eq!(summary(paused.resume().await.unwrap().methods()), "copy 1");

    let db = table().await;
    let paused = Paused::start(&db, first_day, &(large(&[1]) + "2,9,outside\n")).await;
    db.sql("INSERT INTO t VALUES (1, 0, 'app')").await;
    assert_error(
        paused.resume().await,
        ErrorKind::OutsidePredicate,
        &["30002"],
    );
    assert_eq!(db.rows("t").await, ["(1,0,app)", "(1,1,old)", "(2,1,old)"]);
}

#[tokio::test]
async fn a_predicate_that_copy_cannot_judge_takes_dml() {
    let db = Db::with(&format!(
        "{DAYS}; ALTER TABLE t ADD twice int GENERATED ALWAYS AS (day * 2) STORED;
        CREATE FUNCTION \"First day\"() RETURNS int STABLE LANGUAGE sql AS 'SELECT min(day) FROM t';
        CREATE FUNCTION same(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'"
    ))
    .await;
    let writer = db.writer().await;
    let cases = [
        (
            "day = \"First day\"()",
            "\"First day\", which is not immutable",
        ),
        ("twice = 2", "a generated column"),
        ("day IN (VALUES (1))", "a subquery"),
        ("day = same(1) -- a comment", "only --strategy swap"),
    ];
    for (predicate, why) in cases {
        let overwrite = load(Mode::overwrite_where(Predicate::sql(predicate)));
        let (_, report) = plan_and_write(&db, &writer, &overwrite, &large(&[1])).await;
        let chosen = report.methods()[0].to_string();
        assert!(chosen.contains(why), "{chosen}");
        assert_eq!(db.value("SELECT count(*) FROM t").await, "30001");
    }
}
