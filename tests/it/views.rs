//! Views, which are replaced in place.

use pgwright::{ErrorKind, Mode, Status};

use crate::harness::{Db, assert_error, load};

const TABLE: &str = "CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

#[tokio::test]
async fn a_view_is_made_with_its_schema() {
    let db = Db::with(TABLE).await;
    let name = r#""My Mart"."Big ""Ones""""#;
    let report = db
        .writer()
        .await
        .view(name, "SELECT id FROM t WHERE id > 1; -- few")
        .await
        .unwrap();
    assert_eq!(
        (report.status(), report.table(), report.mode()),
        (Status::Committed, name, "view")
    );
    assert_eq!(db.rows(name).await, ["(2)"]);
}

#[tokio::test]
async fn a_replaced_view_keeps_its_grants_options_and_dependents() {
    let db = Db::with(TABLE).await;
    db.sql(
        "CREATE VIEW v WITH (security_barrier, security_invoker) AS SELECT id FROM t WITH LOCAL CHECK OPTION;
         GRANT SELECT ON v TO PUBLIC; COMMENT ON VIEW v IS 'kept'; CREATE VIEW above AS TABLE v",
    )
    .await;
    let traits =
        "SELECT oid, relacl, ARRAY(SELECT unnest(reloptions) ORDER BY 1), obj_description(oid)
                  FROM pg_class WHERE relname = 'v'";
    let before = db.select(traits).await;
    db.writer()
        .await
        .view("v", "SELECT id, v FROM t WHERE id = 1")
        .await
        .unwrap();
    assert_eq!(db.select(traits).await, before);
    assert_eq!(
        [db.rows("v").await, db.rows("above").await],
        [["(1,a)"], ["(1)"]]
    );
}

#[tokio::test]
async fn a_view_that_cannot_be_replaced_stays() {
    let db = Db::with(TABLE).await;
    db.sql("CREATE VIEW v AS TABLE t; CREATE MATERIALIZED VIEW m AS TABLE t")
        .await;
    let writer = db.writer().await;
    let before = db.state().await;
    for (name, query, kind, words) in [
        (
            "v",
            "SELECT id FROM t",
            ErrorKind::SchemaMismatch,
            "drop it first",
        ),
        (
            "v",
            "SELECT id::bigint, v FROM t",
            ErrorKind::SchemaMismatch,
            "drop it first",
        ),
        (
            "t",
            "SELECT 1",
            ErrorKind::UnsupportedTarget,
            "not a plain view",
        ),
        (
            "m",
            "TABLE t",
            ErrorKind::UnsupportedTarget,
            "not a plain view",
        ),
        ("fresh.v", "TABLE nowhere", ErrorKind::Database, "nowhere"),
        (
            "v",
            "TABLE t; TABLE t",
            ErrorKind::InvalidOptions,
            "--query",
        ),
    ] {
        assert_error(writer.view(name, query).await, kind, &[words]);
    }
    assert_eq!(db.state().await, before);
    assert_eq!(
        db.value("SELECT to_regnamespace('fresh') IS NULL").await,
        "t"
    );
}

#[tokio::test]
async fn a_view_is_never_a_target() {
    let db = Db::with("CREATE TABLE under (id bigint); CREATE VIEW t AS TABLE under").await;
    db.refuses(
        &load(Mode::append()),
        "id\n1",
        ErrorKind::UnsupportedTarget,
        &["view"],
    )
    .await;
}

#[tokio::test]
async fn a_view_commits_with_its_batch() {
    let db = Db::new().await;
    let mut batch = db.writer().await.batch().await.unwrap();
    batch
        .write(&load(Mode::append()), db.source("id\n1"))
        .await
        .unwrap();
    assert_error(
        batch.view("v", "TABLE nowhere").await,
        ErrorKind::Database,
        &["nowhere"],
    );
    assert_eq!(
        batch.view("v", "TABLE t").await.unwrap().status(),
        Status::Pending
    );
    assert!(db.state().await.is_empty());
    assert_eq!(batch.commit().await.unwrap().len(), 2);
    assert_eq!(db.rows("v").await, ["(1)"]);
}
