//! Modes that users write, the example among them.

#[allow(dead_code, reason = "its main is not called")]
#[path = "../../examples/history.rs"]
pub mod history;

use history::History;
use pgwright::{
    CustomMode, ErrorKind, Load, Mode, ModeContext, OnDuplicate, Result, Statement, Target,
};

use crate::harness::{Db, counts, load, t, written};

fn by_id() -> Mode {
    Mode::custom(History).key(["id"])
}

#[tokio::test]
async fn the_example_keeps_every_version_with_no_gap() {
    let db = Db::new().await;
    history::run(db.url()).await.unwrap();
    let versions = db
        .select("SELECT id, city, valid_to IS NULL FROM customer_history")
        .await;
    assert_eq!(
        versions,
        ["(1,Oslo,t)", "(2,Lima,f)", "(2,Quito,t)", "(3,Pune,t)"]
    );

    history::run(db.url()).await.unwrap();
    let chain = "SELECT string_agg(city, ' ' ORDER BY valid_from), bool_and(valid_to IS NOT DISTINCT FROM next)
         FROM (SELECT *, lead(valid_from) OVER (ORDER BY valid_from) AS next FROM customer_history WHERE id = 2) v";
    assert_eq!(db.select(chain).await, [r#"("Lima Quito Lima Quito",t)"#]);
}

#[tokio::test]
async fn a_custom_mode_gets_its_table_partitions_and_report() {
    let db = Db::new().await;
    let history = Load::new(t().partition_by(["shop"]), by_id());
    let report = db.write(&history, "id,shop,v\n1,a,\n2,a,x\n3,c,x").await;
    assert_eq!((report.mode(), counts(&report)), ("history", (3, 0, 0)));
    assert_eq!(
        db.columns("t").await,
        "id bigint, shop text, v text, valid_from timestamp with time zone, valid_to timestamp with time zone"
    );
    let report = db.write(&history, "id,shop,v\n1,a,\n2,b,x\n3,c,x").await;
    assert_eq!(counts(&report), (1, 1, 0));
    assert_eq!(written(&report), ["shop=a", "shop=b+"]);
    assert_eq!(
        counts(&db.write(&history, "id,shop,v\n1,a,\n2,b,x").await),
        (0, 0, 0)
    );
}

#[tokio::test]
async fn names_reach_a_custom_mode_quoted() {
    let db = Db::new().await;
    let target = Target::new(r#""My Shop"."Order ""Items""""#).unwrap();
    let history = Load::new(target, Mode::custom(History).key(["Order No", "select"]));
    let row = |doc| format!(r#"SELECT 1 AS "Order No", 2 AS "select", '{doc}'::json AS "a""b" "#);
    for (doc, expected) in [("[1]", (1, 0, 0)), ("[1]", (0, 0, 0)), ("[2]", (1, 1, 0))] {
        assert_eq!(counts(&db.write(&history, &row(doc)).await), expected);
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
        &load(Mode::custom(History)),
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
    let history = load(by_id());
    let inputs = ["a", "b", "c", "d"].map(|v| format!("id,v\n1,{v}"));
    futures_util::future::join_all(inputs.iter().map(|input| db.write(&history, input))).await;
    let versions = "SELECT count(*), count(valid_to), bool_and(valid_from < valid_to) FROM t";
    assert_eq!(db.select(versions).await, ["(4,3,t)"]);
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
