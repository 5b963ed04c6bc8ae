//! Roles that own nothing, and row security.

use pgwright::{ErrorKind, Load, Mode, Target, col};

use crate::harness::{Db, counts, load, t};
use crate::locks::{KEY, TABLE, csv, hold};
use crate::slices::SPARE;

/// Roles outlive a test's database, so this borrows a built-in one that has no right to any table.
const ROLE: &str = "pg_checkpoint";

/// A database whose writers run as [`ROLE`]. The test's own session stays the owner.
async fn restricted(sql: &str) -> Db {
    let db = Db::with(sql).await;
    let name = db.value("SELECT current_database()").await;
    db.sql(&format!("ALTER DATABASE {name} SET role = {ROLE}"))
        .await;
    db
}

async fn grant_only(db: &Db, privileges: &str) {
    db.sql(&format!(
        "REVOKE ALL ON t FROM {ROLE}; GRANT {privileges} ON t TO {ROLE}"
    ))
    .await;
}

#[tokio::test]
async fn each_mode_needs_only_its_own_privileges() {
    let db = restricted(TABLE).await;
    for (load, privileges, rows, expected) in [
        (load(Mode::append()), "INSERT", "3,a,1", (1, 0, 0)),
        (
            load(Mode::upsert(KEY)),
            "SELECT, INSERT, UPDATE",
            "3,a,2 4,a,2",
            (1, 1, 0),
        ),
        (
            load(Mode::merge(KEY)),
            "SELECT, INSERT, UPDATE",
            "4,a,3 5,a,3",
            (1, 1, 0),
        ),
        (
            load(Mode::recreate_partition()),
            "SELECT, INSERT, DELETE",
            "1,a,4",
            (1, 0, 4),
        ),
        (
            load(Mode::overwrite_where(col("p").eq("a"))),
            "SELECT, INSERT, DELETE",
            "1,a,5",
            (1, 0, 1),
        ),
        (
            load(Mode::sync(KEY)),
            "SELECT, INSERT, UPDATE, DELETE",
            "1,a,6 3,b,6",
            (1, 1, 1),
        ),
        (
            load(Mode::overwrite()),
            "SELECT, INSERT, DELETE",
            "1,a,7",
            (1, 0, 2),
        ),
        (
            Load::new(t().truncate_table(), Mode::append()),
            "SELECT, INSERT, TRUNCATE",
            "1,a,8",
            (1, 0, 1),
        ),
    ] {
        grant_only(
            &db,
            privileges
                .rsplit_once(',')
                .map_or("SELECT", |(fewer, _)| fewer),
        )
        .await;
        db.refuses(
            &load,
            &csv(rows),
            ErrorKind::Permission,
            &["permission denied"],
        )
        .await;
        grant_only(&db, privileges).await;
        assert_eq!(
            counts(&db.write(&load, &csv(rows)).await),
            expected,
            "{load:?}"
        );
    }
}

#[tokio::test]
async fn what_needs_the_owner_or_temporary_says_so() {
    let db = restricted(TABLE).await;
    grant_only(&db, "SELECT, INSERT, UPDATE, DELETE").await;
    for (target, data) in [
        (t(), "id,p,v\n3,c,1"),
        (t().add_columns(), "id,p,v,more\n3,a,1,1"),
        (t().recreate_table(), "id\n1"),
        (Target::new("u").unwrap(), "id\n1"),
        (Target::new("s.u").unwrap(), "id\n1"),
    ] {
        db.refuses(
            &Load::new(target, Mode::append()),
            data,
            ErrorKind::Permission,
            &["cannot"],
        )
        .await;
    }
    let name = db.value("SELECT current_database()").await;
    db.sql(&format!("REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC"))
        .await;
    db.refuses(
        &load(Mode::merge(KEY)),
        &csv("3,a,1"),
        ErrorKind::Permission,
        &["temporary"],
    )
    .await;
}

#[tokio::test]
async fn a_sequence_that_may_not_be_moved_gives_a_warning_with_the_grant() {
    let db = restricted("CREATE TABLE t (id serial, v int)").await;
    grant_only(&db, "INSERT").await;
    let report = db.write(&load(Mode::append()), "id,v\n5,1").await;
    let grant = report.warnings()[0].split_once("To allow it: ").unwrap().1;
    db.sql(&format!("{grant} TO {ROLE}")).await;
    assert!(
        db.write(&load(Mode::append()), "id,v\n6,1")
            .await
            .warnings()
            .is_empty()
    );
    assert_eq!(db.value("SELECT nextval('t_id_seq')").await, "7");
}

#[tokio::test]
async fn a_merge_fails_on_a_row_that_it_may_read_and_not_update() {
    let db = restricted(
        "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE POLICY reads ON t FOR SELECT USING (true); CREATE POLICY odd ON t USING (id % 2 = 1)",
    )
    .await;
    grant_only(&db, "SELECT, INSERT, UPDATE, DELETE").await;
    let merge = load(Mode::merge(["id"]));
    for load in [&merge, &merge.clone().returning(["id"])] {
        db.refuses(
            load,
            "id,v\n1,1\n2,1\n",
            ErrorKind::Permission,
            &["security policy"],
        )
        .await;
    }
}

#[tokio::test]
async fn row_security_keeps_hidden_rows_and_refuses_foreign_ones() {
    let db = restricted(&format!(
        "{TABLE} ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON t USING (id % 2 = 1)"
    ))
    .await;
    grant_only(&db, "SELECT, INSERT, UPDATE, DELETE").await;
    let modes = [
        Mode::append(),
        Mode::upsert(KEY),
        Mode::merge(KEY),
        Mode::recreate_partition(),
        Mode::overwrite(),
        Mode::sync(KEY),
    ];
    for (at, mode) in modes.into_iter().enumerate() {
        db.refuses(
            &load(mode.clone()),
            &csv("4,b,1"),
            ErrorKind::Permission,
            &["row-level security"],
        )
        .await;
        let report = db
            .write(&load(mode), &csv(&format!("{},b,1", 3 + 2 * at)))
            .await;
        assert_eq!(
            report
                .warnings()
                .iter()
                .any(|warning| warning.contains("row security")),
            at >= 3
        );
    }
    assert_eq!(db.rows("t").await, ["(13,b,1)", "(2,b,0)"]);
}

#[tokio::test]
async fn a_sync_that_is_tried_again_needs_no_right_to_a_partitions_schema() {
    let db = restricted(&format!(
        "CREATE TABLE t (day int, id int) PARTITION BY LIST (day);
         CREATE SCHEMA hidden;
         CREATE TABLE hidden.one PARTITION OF t FOR VALUES IN (1);
         INSERT INTO t VALUES (1, 1);
         GRANT ALL ON t, hidden.one TO {ROLE};
         {SPARE}"
    ))
    .await;
    let sync = load(Mode::sync_where(["day", "id"], col("day").eq(1)));
    let batch = hold(&db, &sync, "day,id\n1,2").await;
    let modes = "SELECT mode FROM pg_locks JOIN pg_database ON oid = database
        WHERE datname = current_database() AND relation = 'hidden.one'::regclass";
    let modes = db.select(modes).await;
    assert!(modes.iter().any(|mode| mode == "(ShareRowExclusiveLock)"));
    assert_eq!(counts(&batch.commit().await.unwrap()[0]), (1, 0, 0));
}
