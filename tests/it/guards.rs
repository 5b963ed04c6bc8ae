//! `--min-rows` and `--max-delete`, at their limits.

use pgwright::{ErrorKind, Load, Mode, col};

use crate::harness::{Db, load, t};
use crate::locks::{KEY, TABLE, csv};

#[tokio::test]
async fn min_rows_holds_in_every_mode() {
    let db = Db::with(TABLE).await;
    let modes = [
        Mode::append(),
        Mode::overwrite(),
        Mode::recreate_partition(),
        Mode::upsert(KEY),
        Mode::merge(KEY),
        Mode::sync(KEY),
    ];
    for load in modes
        .map(load)
        .into_iter()
        .chain([Load::new(t().truncate_table(), Mode::append())])
    {
        db.refuses(
            &load.clone().min_rows(1),
            &csv(""),
            ErrorKind::Guard,
            &["--min-rows"],
        )
        .await;
        db.refuses(
            &load.clone().min_rows(3),
            &csv("3,a,1 4,c,1"),
            ErrorKind::Guard,
            &["--min-rows"],
        )
        .await;
        db.write(&load.min_rows(2).dry_run(), &csv("3,a,1 4,c,1"))
            .await;
    }
}

#[tokio::test]
async fn max_delete_measures_the_loss_in_each_scope() {
    // Four rows in a, and six in b.
    let db = Db::with(&format!("{TABLE} INSERT INTO t SELECT n, CASE WHEN n < 6 THEN 'a' ELSE 'b' END, 0 FROM generate_series(3, 10) n")).await;
    let a = || col("p").eq("a");
    for (load, lost, percent) in [
        (load(Mode::overwrite()), 8, 80.0),
        (load(Mode::overwrite_where(a())), 2, 50.0),
        (load(Mode::recreate_partition()), 2, 50.0),
        (load(Mode::recreate_partition().key(["v"])), 8, 80.0),
        (load(Mode::sync(KEY)), 9, 90.0),
        (load(Mode::sync_where(KEY, a())), 3, 75.0),
        (load(Mode::merge(KEY).delete_if("source.id = 1")), 1, 10.0),
        (load(Mode::merge(KEY).delete_missing()), 9, 90.0),
        (Load::new(t().truncate_table(), Mode::append()), 8, 80.0),
        (Load::new(t().recreate_table(), Mode::upsert(KEY)), 8, 80.0),
    ] {
        let data = &csv("1,a,0 11,a,0");
        let words = &[&format!("would lose {lost} ")[..], "--max-delete"];
        db.refuses(
            &load.clone().max_delete(lost - 1),
            data,
            ErrorKind::Guard,
            words,
        )
        .await;
        db.refuses(
            &load.clone().max_delete_percent(percent - 0.1).dry_run(),
            data,
            ErrorKind::Guard,
            words,
        )
        .await;
        db.write(&load.clone().max_delete(lost).dry_run(), data)
            .await;
        db.write(&load.max_delete_percent(percent).dry_run(), data)
            .await;
    }
}

#[tokio::test]
async fn a_write_that_loses_nothing_passes_a_limit_of_zero() {
    let db = Db::new().await;
    for mode in [
        Mode::sync(KEY),
        Mode::overwrite(),
        Mode::merge(KEY).delete_missing(),
    ] {
        db.write(&load(mode.clone()).max_delete_percent(0.0), &csv("1,a,0"))
            .await;
        db.write(&load(mode).max_delete(0), &csv("1,a,1")).await;
    }
    assert_eq!(db.rows("t").await, ["(1,a,1)"]);
    db.refuses(
        &load(Mode::append()).max_delete(0),
        &csv("2,a,0"),
        ErrorKind::InvalidOptions,
        &["deletes nothing"],
    )
    .await;
}

#[tokio::test]
async fn an_error_names_its_option_as_a_value() {
    let db = Db::with("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)").await;
    let guarded = load(Mode::sync(["id"])).max_delete(0);
    let error = db.try_write(&guarded, "id\n1\n").await.unwrap_err();
    assert_eq!(error.options(), [pgwright::OptionName::MaxDelete]);
    assert!(
        error.to_string().contains("and `max_delete` allows 0"),
        "{error}"
    );
    assert!(
        error
            .message_with_flags()
            .contains("and --max-delete allows 0")
    );
}

#[tokio::test]
async fn an_empty_merge_warns_only_of_what_it_did() {
    let db = Db::with("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)").await;
    let deleting = |condition| load(Mode::merge(["id"]).delete_missing_if(condition));
    assert_eq!(
        db.write(&deleting("false"), "id\n").await.warnings(),
        [""; 0]
    );
    let report = db.write(&deleting("target.id = 1"), "id\n").await;
    assert!(matches!(report.warnings(), [only] if only.contains("counts as missing")));
    assert_eq!(db.rows("t").await, ["(2)"]);
}
