//! Files that load once, and files under a run id.

use std::path::PathBuf;

use pgwright::ErrorKind::{InvalidInput, InvalidOptions};
use pgwright::{ChangedFiles, Files, Load, Mode, Report, Result, Status};

use crate::harness::{Db, assert_error, assert_warned, counts, load, t};

async fn with_ledger() -> Db {
    let db = Db::new().await;
    db.writer().await.migrate().await.unwrap();
    db
}

fn folder(db: &Db) -> PathBuf {
    db.file("in/_SUCCESS", "").parent().unwrap().to_owned()
}

async fn land(db: &Db, load: &Load) -> Result<Report> {
    db.send(&load.clone().new_files(), Files::new([folder(db)]))
        .await
}

fn files(report: &Report) -> (u64, u64) {
    let files = report.files().unwrap();
    (files.loaded(), files.skipped())
}

#[tokio::test]
async fn each_file_loads_once_also_when_runs_race() {
    let db = with_ledger().await;
    let append = load(Mode::append());
    assert_eq!(files(&land(&db, &append).await.unwrap()), (0, 0));
    for id in 1..=2 {
        db.file(&format!("in/{id}.csv"), format!("id\n{id}\n"));
        let racers = futures_util::future::join_all([(); 3].map(|()| land(&db, &append))).await;
        let loaded = racers.into_iter().map(|report| files(&report.unwrap()).0);
        assert_eq!(loaded.sum::<u64>(), 1);
    }
    assert_eq!(db.rows("t").await, ["(1)", "(2)"]);

    let by_another_path = Files::new([folder(&db).join("../in/1.csv")]);
    let report = db
        .send(&append.clone().new_files(), by_another_path)
        .await
        .unwrap();
    assert_eq!(files(&report), (0, 1));
    db.sql("DROP TABLE t").await;
    assert_eq!(files(&land(&db, &append).await.unwrap()), (2, 0));
}

#[tokio::test]
async fn with_nothing_new_no_mode_or_flag_changes_anything() {
    let db = with_ledger().await;
    db.file("in/a.csv", "id\n1\n");
    db.file("in/arriving.csv", "");
    land(&db, &load(Mode::upsert(["id"]))).await.unwrap();
    let before = db.state().await;
    let anew = Load::new(t().recreate_table(), Mode::append());
    for load in [
        load(Mode::overwrite()).min_rows(1),
        load(Mode::sync(["id"])),
        anew,
    ] {
        let report = land(&db, &load).await.unwrap();
        assert_eq!(
            (report.status(), files(&report)),
            (Status::Committed, (0, 2))
        );
    }
    assert_eq!(db.state().await, before);
    db.file("in/arriving.csv", "id\n2\n");
    assert_eq!(
        counts(&land(&db, &load(Mode::append())).await.unwrap()),
        (1, 0, 0)
    );
}

#[tokio::test]
async fn a_file_is_noted_only_when_its_rows_commit() {
    let db = with_ledger().await;
    db.sql("CREATE TABLE t (id int)").await;
    let append = load(Mode::append());
    db.file("in/a.csv", "id\n1\n");
    db.file("in/b.csv", "id\nx\n");
    assert_error(land(&db, &append).await, InvalidInput, &["b.csv"]);
    db.file("in/b.csv", "id\n2\n");
    land(&db, &append.clone().dry_run()).await.unwrap();
    let writer = db.writer().await;
    writer
        .plan(&append.clone().new_files(), Files::new([folder(&db)]))
        .await
        .unwrap();
    assert_eq!(files(&land(&db, &append).await.unwrap()), (2, 0));
    let sha256 = "SELECT checksum = encode(sha256(E'id\\n1\\n'), 'hex'), bytes FROM pgwright.files";
    assert_eq!(db.select(sha256).await, ["(f,5)", "(t,5)"]);
}

#[tokio::test]
async fn a_changed_file_is_refused_skipped_or_replaces_its_rows() {
    let db = with_ledger().await;
    let by_file = load(Mode::recreate_partition().key(["file"])).new_files();
    let land = async |load: Load| {
        db.send(&load, Files::new([folder(&db)]).file_column("file"))
            .await
    };
    db.file("in/a.csv", "id\n1\n");
    db.file("in/b.csv", "id\n2\n");
    land(by_file.clone()).await.unwrap();
    db.file("in/a.csv", "id\n1\n");
    assert_eq!(files(&land(by_file.clone()).await.unwrap()), (0, 2));

    db.file("in/a.csv", "id\n7\n");
    assert_error(
        land(by_file.clone()).await,
        InvalidInput,
        &["a.csv", "--changed-files"],
    );
    let skipping = land(by_file.clone().changed_files(ChangedFiles::Skip))
        .await
        .unwrap();
    assert_warned(&skipping, &["a.csv", "left out"]);
    let loading = land(by_file.clone().changed_files(ChangedFiles::Load))
        .await
        .unwrap();
    assert_eq!((counts(&loading), loading.warnings().len()), ((1, 0, 1), 0));
    assert_eq!(db.select("SELECT id FROM t").await, ["(2)", "(7)"]);

    db.file("in/c.csv", "id\n2\n");
    assert_warned(
        &land(by_file.clone()).await.unwrap(),
        &["c.csv", "same bytes", "b.csv"],
    );
    db.file("in/c.csv", "id\n");
    let emptied = land(by_file.changed_files(ChangedFiles::Load))
        .await
        .unwrap();
    assert_warned(&emptied, &["c.csv", "those stay"]);
    db.file("in/d.csv", "id\n9\n");
    let replacing = land(load(Mode::overwrite()).new_files()).await.unwrap();
    assert_warned(&replacing, &["earlier files"]);
}

#[tokio::test]
async fn an_unchanged_file_is_not_read_again() {
    let db = with_ledger().await;
    let append = load(Mode::append());
    db.file("in/a.csv", "id\n1\n");
    land(&db, &append).await.unwrap();
    // Only a reading could show that this is wrong.
    db.sql("UPDATE pgwright.files SET checksum = 'wrong'").await;
    assert_eq!(files(&land(&db, &append).await.unwrap()), (0, 1));
    db.sql("UPDATE pgwright.files SET stamp = 'other'").await;
    assert_error(land(&db, &append).await, InvalidInput, &["has changed"]);
}

#[tokio::test]
async fn new_files_need_files_and_the_ledger() {
    let db = Db::new().await;
    let new = load(Mode::append()).new_files();
    db.refuses(&new, "id\n1\n", InvalidOptions, &["pgwright migrate"])
        .await;
    db.writer().await.migrate().await.unwrap();
    db.refuses(&new, "SELECT 1 AS id", InvalidOptions, &["only to files"])
        .await;
    let lone = load(Mode::append()).changed_files(ChangedFiles::Load);
    db.refuses(&lone, "id\n1\n", InvalidOptions, &["--new-files"])
        .await;
}

#[tokio::test]
async fn a_repeated_run_id_warns_only_of_other_contents() {
    let db = with_ledger().await;
    let once = load(Mode::append()).run_id("night");
    db.write(&once, "id\n1\n").await;
    assert_eq!(db.write(&once, "id\n1\n").await.warnings(), [""; 0]);
    assert_warned(&db.write(&once, "id\n2\n").await, &["differs", "night"]);
    let gone = db.send(&once, Files::new(["no such file"])).await.unwrap();
    assert_eq!(
        (gone.status(), gone.warnings().len()),
        (Status::AlreadyApplied, 0)
    );
}
