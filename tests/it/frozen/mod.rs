//! What earlier releases stored must open whole. A change that breaks this needs a migration, not a
//! new expectation.

use pgwright::{ErrorKind, Load, Mode, Schema, ServerVersion, Status, Target};

use crate::harness::{Db, assert_error, counts, written};

const FORMAT_1: &str = include_str!("format_1.sql");

#[tokio::test]
async fn the_first_ledger_keeps_its_runs_subscribers_and_events() {
    let db = Db::with(FORMAT_1).await;
    let writer = db.writer().await;
    let append = Load::new(Target::new("shop.orders").unwrap(), Mode::append());
    writer.migrate().await.unwrap();
    let row = "SELECT 2::bigint AS id, 'us' AS region, timestamptz '2026-03-09 00:00+00' AS at";
    let repeat = db.write(&append.clone().run_id("first"), row).await;
    assert_eq!(
        (repeat.status(), counts(&repeat)),
        (Status::AlreadyApplied, (1, 0, 0))
    );
    assert_eq!(
        written(&writer.history(None).await.unwrap()[0]),
        ["region=eu,at=2026-01-01T00:00:00Z+"]
    );

    assert_eq!(
        written(&db.write(&append, row).await),
        ["region=us,at=2026-03-01T00:00:00Z+"]
    );
    let mut subscriber = writer
        .subscribe("daily", ["shop.orders"])
        .await
        .unwrap()
        .single_pass();
    let claim = subscriber.claim().await.unwrap().expect("the stored event");
    let event = claim.event();
    assert_eq!(
        (event.attempts(), event.ends().collect()),
        (1, vec![("at", Some("2026-02-01T00:00:00Z"))])
    );
    assert!(
        event
            .error()
            .is_some_and(|error| error.contains("division by zero"))
    );
    claim.commit().await.unwrap();
    assert_eq!(writer.events(Some("daily")).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_first_layouts_still_shape_an_empty_table() {
    let db = Db::with(FORMAT_1).await;
    let empty = || Target::new("shop.empty").unwrap();
    let row = "SELECT 1 AS id, timestamp '2026-03-09 05:30' AS a, date '2026-03-09' AS b, date '2026-03-09' AS c";
    let other = Load::new(empty().partition_by(["year(c)"]), Mode::append());
    assert_error(
        db.try_write(&other, row).await,
        ErrorKind::PartitionMismatch,
        &["hash(id, 2)"],
    );
    let report = db.write(&Load::new(empty(), Mode::append()), row).await;
    assert_eq!(
        written(&report),
        ["c=2026-01-01,b=2026-03-09,a=2026-03-09T05:00:00+"]
    );
    assert_eq!(db.leaves("shop.empty").await, 2);
}

#[tokio::test]
async fn no_released_migration_is_edited() {
    let stored = Db::with(FORMAT_1).await;
    let new = Db::new().await;
    new.writer().await.migrate().await.unwrap();
    let checksums = "SELECT name, checksum FROM pgwright.schema_history WHERE version <= 2";
    assert_eq!(new.select(checksums).await, stored.select(checksums).await);
}

/// Two releases may write one table at the same time.
#[test]
fn a_tables_lock_keeps_its_key() {
    let load = Load::new(Target::new("shop.orders").unwrap(), Mode::overwrite());
    let plan = load
        .compile(&Schema::new([("id", "bigint")]), ServerVersion::V15)
        .unwrap()
        .to_string();
    assert!(
        plan.contains("pg_advisory_xact_lock(-6247514759955727574)"),
        "{plan}"
    );
}
