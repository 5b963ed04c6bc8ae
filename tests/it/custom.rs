//! Modes that users write, the example among them.

#[allow(dead_code, reason = "its main is not called")]
#[path = "../../examples/soft_delete.rs"]
pub mod soft_delete;

use pgwright::{
    CustomMode, ErrorKind, Load, Mode, ModeContext, OnDuplicate, Result, Statement, Target,
};
use soft_delete::SoftDelete;

use crate::harness::{Db, counts, load, t, written};

fn by_id() -> Mode {
    Mode::custom(SoftDelete).key(["id"])
}

#[tokio::test]
async fn the_example_marks_the_rows_that_are_gone_until_they_return() {
    let db = Db::new().await;
    for _ in 0..2 {
        soft_delete::run(db.url()).await.unwrap();
        let members = db
            .select("SELECT id, city, deleted_at IS NULL FROM members")
            .await;
        assert_eq!(members, ["(1,Oslo,f)", "(2,Quito,t)", "(3,Pune,t)"]);
    }
    let mirror = Load::new(Target::new("members").unwrap(), by_id());
    db.write(&mirror, "id,city\n1,Oslo").await;
    assert_eq!(
        db.select("SELECT id FROM members WHERE deleted_at IS NULL")
            .await,
        ["(1)"]
    );
}

#[tokio::test]
async fn a_custom_mode_gets_its_table_partitions_and_report() {
    let db = Db::new().await;
    let mirror = Load::new(t().partition_by(["shop"]), by_id());
    let report = db.write(&mirror, "id,shop,v\n1,a,\n2,a,x\n3,c,x").await;
    assert_eq!((report.mode(), counts(&report)), ("soft-delete", (3, 0, 0)));
    assert_eq!(
        db.columns("t").await,
        "id bigint, shop text, v text, deleted_at timestamp with time zone"
    );
    let rows = "id,shop,v\n1,a,\n4,b,x\n3,c,x";
    let report = db.write(&mirror, rows).await;
    assert_eq!(counts(&report), (1, 1, 0));
    assert_eq!(written(&report), ["shop=a", "shop=b+"]);
    assert_eq!(counts(&db.write(&mirror, rows).await), (0, 0, 0));
}

#[tokio::test]
async fn names_reach_a_custom_mode_quoted() {
    let db = Db::new().await;
    let target = Target::new(r#""My Shop"."Order ""Items""""#).unwrap();
    let mirror = Load::new(target, Mode::custom(SoftDelete).key(["Order No", "select"]));
    let row = |doc| format!(r#"SELECT 1 AS "Order No", 2 AS "select", '{doc}'::json AS "a""b" "#);
    for (doc, expected) in [("[1]", (1, 0, 0)), ("[1]", (0, 0, 0)), ("[2]", (0, 1, 0))] {
        assert_eq!(counts(&db.write(&mirror, &row(doc)).await), expected);
    }
}

#[tokio::test]
async fn a_custom_mode_follows_the_rules_for_keys() {
    let db = Db::new().await;
    db.refuses(
        &load(by_id()),
        "id,v\n1,a\n1,b",
        ErrorKind::DuplicateKey,
        &[],
    )
    .await;
    db.refuses(&load(by_id()), "id,v\n1,a\n,b", ErrorKind::NullKey, &[])
        .await;
    db.refuses(
        &load(Mode::custom(SoftDelete)),
        "id,v\n1,a",
        ErrorKind::InvalidOptions,
        &["needs a key"],
    )
    .await;
    let report = db
        .write(
            &load(by_id().on_duplicate(OnDuplicate::Last)),
            "id,v\n1,a\n1,b",
        )
        .await;
    assert_eq!(report.rows().skipped(), 1);
    assert_eq!(db.select("SELECT id, v FROM t").await, ["(1,b)"]);
}

#[tokio::test]
async fn racing_writes_of_a_custom_mode_take_turns() {
    let db = Db::new().await;
    let mirror = load(by_id());
    let inputs = [1, 2, 3, 4].map(|id| format!("id,v\n{id},a"));
    futures_util::future::join_all(inputs.iter().map(|input| db.write(&mirror, input))).await;
    assert_eq!(
        db.select("SELECT count(*), count(deleted_at) FROM t").await,
        ["(4,3)"]
    );
}

/// Runs these DELETEs, with `TABLE` for the target.
struct Deletes(&'static [&'static str]);

impl CustomMode for Deletes {
    fn name(&self) -> &str {
        "deletes"
    }

    fn statements(&self, context: &ModeContext) -> Result<Vec<Statement>> {
        Ok(self
            .0
            .iter()
            .map(|sql| Statement::delete(sql.replace("TABLE", context.target())))
            .collect())
    }
}

#[tokio::test]
async fn a_custom_modes_statements_are_guarded_and_undone_together() {
    let db = Db::new().await;
    db.write(
        &Load::new(t().partition_by(["id"]), Mode::append()),
        "id\n1\n2",
    )
    .await;
    let deletes = |statements| load(Mode::custom(Deletes(statements)));
    let broken = deletes(&[
        "DELETE FROM TABLE AS target",
        "DELETE FROM TABLE AS target WHERE nope",
    ]);
    db.refuses(
        &broken,
        "id\n1",
        ErrorKind::Database,
        &["statement 2 of mode deletes", "nope"],
    )
    .await;
    db.refuses(
        &deletes(&["DELETE FROM TABLE AS target"]).max_delete(1),
        "id\n1",
        ErrorKind::Guard,
        &[],
    )
    .await;
    let report = db
        .write(
            &deletes(&["DELETE FROM TABLE AS target WHERE id = 2; -- one"]),
            "id\n1",
        )
        .await;
    assert_eq!(
        (counts(&report), written(&report)),
        ((0, 0, 1), vec!["id=2".to_owned()])
    );
}
