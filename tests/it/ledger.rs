//! Run ids, history, and the migrations that make the ledger.

use std::time::Duration;

use futures_util::future::join_all;
use pgwright::{ErrorKind, Load, Mode, Source, Status, Target, Writer};
use tokio_postgres::IsolationLevel;

use crate::harness::{Db, assert_error, counts, load, t, written};

const ROW: &str = "SELECT 1 AS b, 'x' AS a";

fn once(id: &str) -> Load {
    load(Mode::append()).run_id(id)
}

async fn with_ledger() -> (Db, Writer) {
    let db = Db::new().await;
    let writer = db.writer().await;
    writer.migrate().await.unwrap();
    (db, writer)
}

#[tokio::test]
async fn a_run_id_applies_once_per_table_even_in_a_race() {
    let (db, writer) = with_ledger().await;
    let first = Load::new(t().partition_by(["b", "a"]), Mode::append()).run_id("o'1");
    let reports = join_all((0..6).map(|_| writer.write(&first, db.source(ROW)))).await;
    let reports: Vec<_> = reports.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        reports
            .iter()
            .filter(|report| report.status() == Status::AlreadyApplied)
            .count(),
        5
    );
    for report in &reports {
        assert_eq!(
            (counts(report), written(report), report.run_id()),
            ((1, 0, 0), vec!["b=1,a=x+".into()], Some("o'1"))
        );
    }
    assert_eq!(db.rows("t").await, ["(1,x)"]);
    let other = Load::new(Target::new("u").unwrap(), Mode::append()).run_id("o'1");
    assert_eq!(db.write(&other, ROW).await.status(), Status::Committed);
}

#[tokio::test]
async fn only_a_committed_write_uses_up_its_id() {
    let (db, writer) = with_ledger().await;
    db.refuses(&once("r").min_rows(2), ROW, ErrorKind::Guard, &[])
        .await;
    db.refuses(&once(" "), ROW, ErrorKind::InvalidOptions, &["--run-id"])
        .await;
    assert_eq!(
        db.write(&once("r").dry_run(), ROW).await.status(),
        Status::RolledBack
    );
    writer.plan(&once("r"), db.source(ROW)).await.unwrap();
    let mut batch = writer.batch().await.unwrap();
    batch.write(&once("r"), db.source(ROW)).await.unwrap();
    assert_eq!(
        batch
            .write(&once("r"), db.source(ROW))
            .await
            .unwrap()
            .status(),
        Status::AlreadyApplied
    );
    batch.rollback().await;
    assert_eq!(db.write(&once("r"), ROW).await.status(), Status::Committed);
    assert_eq!(
        db.write(&once("r").dry_run(), ROW).await.status(),
        Status::AlreadyApplied
    );
}

#[tokio::test]
async fn an_old_snapshot_cannot_apply_an_id_again() {
    let (db, _) = with_ledger().await;
    db.write(&load(Mode::append()), ROW).await;
    let mut client = db.client().await;
    let mut transaction = client
        .build_transaction()
        .isolation_level(IsolationLevel::RepeatableRead)
        .start()
        .await
        .unwrap();
    transaction.batch_execute("SELECT 1").await.unwrap();
    db.write(&once("r"), ROW).await;
    assert_error(
        once("r")
            .write_in(&mut transaction, Source::query(ROW, &[]))
            .await,
        ErrorKind::Conflict,
        &["id"],
    );
    transaction.commit().await.unwrap();
    assert_eq!(db.rows("t").await.len(), 2);
}

#[tokio::test]
async fn history_has_the_runs_that_asked_and_pruning_forgets_them() {
    let db = Db::new().await;
    let writer = db.writer().await;
    assert!(writer.history(None).await.unwrap().is_empty());
    db.refuses(&once("a"), ROW, ErrorKind::InvalidOptions, &["migrate"])
        .await;
    writer.migrate().await.unwrap();
    let elsewhere = Load::new(Target::new("u").unwrap(), Mode::append()).record();
    for load in [
        once("a"),
        load(Mode::append()),
        load(Mode::overwrite()).record(),
        elsewhere,
    ] {
        db.write(&load, ROW).await;
    }
    let runs = writer.history(Some("T")).await.unwrap();
    let seen: Vec<_> = runs
        .iter()
        .map(|run| (run.run_id(), run.mode(), counts(run), run.status()))
        .collect();
    assert_eq!(
        seen,
        [
            (Some("a"), "append", (1, 0, 0), Status::Committed),
            (None, "overwrite", (1, 0, 2), Status::Committed)
        ]
    );
    assert!(runs[0].finished_at().unwrap() < runs[1].finished_at().unwrap());

    db.sql("UPDATE pgwright.runs SET finished_at = now() - interval '2 days' WHERE run_id = 'a' OR table_name = 'public.u'").await;
    assert_eq!(
        writer
            .prune_history(Some("t"), Duration::from_secs(86_400))
            .await
            .unwrap(),
        1
    );
    assert_eq!(writer.history(None).await.unwrap().len(), 2);
    assert_eq!(db.write(&once("a"), ROW).await.status(), Status::Committed);
}

#[tokio::test]
async fn installers_take_turns_beside_an_applications_own_history() {
    let db = Db::new().await;
    let theirs =
        refinery::Runner::new(&[
            refinery::Migration::unapplied("V1__app", "CREATE TABLE app ()").unwrap(),
        ]);
    theirs.run_async(&mut db.client().await).await.unwrap();
    let writer = db.writer().await;
    let spawned = (0..6)
        .map(|_| writer.clone())
        .map(|writer| tokio::spawn(async move { writer.migrate().await }));
    let applied = join_all(spawned)
        .await
        .into_iter()
        .filter(|names| !names.as_ref().unwrap().as_ref().unwrap().is_empty());
    assert_eq!(applied.count(), 1);
    assert!(
        theirs
            .run_async(&mut db.client().await)
            .await
            .unwrap()
            .applied_migrations()
            .is_empty()
    );

    db.sql("INSERT INTO pgwright.schema_history VALUES (999, 'future', '2040-01-01T00:00:00Z', '1'); ALTER TABLE pgwright.runs ADD later int").await;
    assert!(writer.migrate().await.unwrap().is_empty());
    assert_eq!(db.write(&once("r"), ROW).await.status(), Status::Committed);
    assert_eq!(
        tokio::spawn(async move { writer.history(None).await })
            .await
            .unwrap()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn the_printed_sql_makes_the_same_ledger() {
    let ((migrated, _), printed) = (with_ledger().await, Db::new().await);
    for _ in 0..2 {
        printed.sql(&pgwright::ledger_sql()).await;
    }
    for query in [
        "SELECT version, name, checksum FROM pgwright.schema_history",
        "SELECT relname, relacl, relnatts FROM pg_class WHERE relnamespace = 'pgwright'::regnamespace",
    ] {
        assert_eq!(printed.select(query).await, migrated.select(query).await);
    }
}

#[tokio::test]
async fn a_role_is_told_the_grant_that_it_needs() {
    let (db, _) = with_ledger().await;
    // Any role that owns nothing here will do, and this one exists on every server.
    db.sql("CREATE TABLE t (b int, a text); GRANT ALL ON t TO pg_signal_backend")
        .await;
    let mut client = db.client().await;
    client
        .batch_execute("SET ROLE pg_signal_backend")
        .await
        .unwrap();
    let mut transaction = client.transaction().await.unwrap();
    load(Mode::append())
        .write_in(&mut transaction, db.source(ROW))
        .await
        .unwrap();
    let error = assert_error(
        once("r").write_in(&mut transaction, db.source(ROW)).await,
        ErrorKind::Permission,
        &["GRANT"],
    );
    db.sql(error.to_string().split_once("To allow it: ").unwrap().1)
        .await;
    once("r")
        .write_in(&mut transaction, db.source(ROW))
        .await
        .unwrap();
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn the_command_line_installs_the_ledger_when_a_write_needs_it() {
    let db = Db::new().await;
    let run = |args: &[&str]| -> serde_json::Value {
        serde_json::from_slice(&db.command(args).arg("--json").output().unwrap().stdout).unwrap()
    };
    let write = ["write", "t", "--query", ROW, "--run-id", "r"];
    assert_eq!(
        run(&[&write[..], &["--dry-run"]].concat())["status"],
        "rolled_back"
    );
    assert_eq!(
        run(&["migrate", "--print"])["script"],
        pgwright::ledger_sql()
    );
    assert_eq!(db.value("SELECT to_regnamespace('pgwright')").await, "");
    assert_eq!(
        [run(&write), run(&write)].map(|report| report["status"].clone()),
        ["committed", "already_applied"]
    );
    assert_eq!(run(&["migrate"])["applied"], serde_json::json!([]));
    assert_eq!(run(&["history", "t"])["runs"][0]["run_id"], "r");
    assert_eq!(
        run(&["history", "--prune", "0"]),
        serde_json::json!({"runs": [], "pruned": 1})
    );
}
