//! Type 2 history. The model test has the sequences of changes.

use pgwright::ErrorKind::{DuplicateKey, Guard, InvalidOptions, UnsupportedTarget};
use pgwright::{Load, Mode};

use crate::harness::{Db, assert_warned, counts, load, t};

#[tokio::test]
async fn a_table_of_ones_own_keeps_its_types_key_and_other_columns() {
    let db = Db::with(
        "CREATE TABLE t (sk int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id int, doc json, note text,
             state text DEFAULT 'new', since date NOT NULL, until date);
         CREATE UNIQUE INDEX ON t (id) WHERE until IS NULL;
         INSERT INTO t (id, doc, note, state, since) VALUES (1, '[1]', 'kept', 'old', '2026-01-01')",
    )
    .await;
    let mode = Mode::scd2(["id"])
        .valid_columns("since", "until")
        .valid_at("2026-02-01 13:00");
    let load = Load::new(t().allow_missing_columns(), mode);
    assert_eq!(counts(&db.write(&load, "id,doc\n1,[2]\n").await), (1, 1, 0));
    assert_eq!(
        db.write(&load, "id,doc\n1,[2]\n").await.rows().unchanged(),
        1
    );
    assert_eq!(
        db.rows("t").await,
        [
            "(1,1,[1],kept,old,2026-01-01,2026-02-01)",
            "(2,1,[2],kept,new,2026-02-01,)"
        ]
    );
}

#[tokio::test]
async fn racing_writes_leave_versions_with_no_gap() {
    let db = Db::new().await;
    let now = load(Mode::scd2(["id"]));
    let inputs = ["a", "b", "c", "d"].map(|v| format!("id,v\n1,{v}"));
    futures_util::future::join_all(inputs.iter().map(|input| db.write(&now, input))).await;
    let chain = "SELECT count(*), bool_and(valid_to IS NOT DISTINCT FROM next), bool_and(valid_from < valid_to)
        FROM (SELECT *, lead(valid_from) OVER (ORDER BY valid_from) AS next FROM t) AS versions";
    assert_eq!(db.select(chain).await, ["(4,t,t)"]);
}

#[tokio::test]
async fn a_script_does_what_the_write_would() {
    let db = Db::new().await;
    let on = |day| load(Mode::scd2(["id"]).valid_at(day).close_missing());
    db.write(&on("2026-01-01"), "id,v\n1,a\n2,a\n").await;
    let writer = db.writer().await;
    db.sql(
        &writer
            .script(&on("2026-01-02"), db.source("id,v\n1,b\n"))
            .await
            .unwrap(),
    )
    .await;
    let versions = db.select("SELECT id, v, valid_to::date FROM t").await;
    assert_eq!(versions, ["(1,a,2026-01-02)", "(1,b,)", "(2,a,2026-01-02)"]);
    let early = writer
        .script(&on("2026-01-01"), db.source("id,v\n1,c\n"))
        .await
        .unwrap();
    let refusal = db.client().await.batch_execute(&early).await.unwrap_err();
    assert!(
        format!("{refusal:?}").contains("has changed after"),
        "{refusal:?}"
    );
}

#[tokio::test]
async fn what_could_not_keep_a_history_is_refused() {
    let db = Db::new().await;
    let scd2 = || Mode::scd2(["id"]);
    let by_v = Load::new(t().partition_by(["v"]), scd2().track(["w"]));
    let unique = Load::new(t().columns("id int PRIMARY KEY"), scd2());
    let cases = [
        (
            load(Mode::scd2(pgwright::PRIMARY_KEY)),
            InvalidOptions,
            "--key",
        ),
        (load(scd2().track(["nope"])), InvalidOptions, "v, w"),
        (
            load(scd2().valid_at("01/02/2026")),
            InvalidOptions,
            "--valid-at",
        ),
        (
            load(scd2().valid_columns("a", "a")),
            InvalidOptions,
            "--valid-columns",
        ),
        (
            load(scd2()).rename("w", "valid_to"),
            InvalidOptions,
            "--exclude",
        ),
        (load(scd2()).max_delete(1), InvalidOptions, "--max-delete"),
        (
            load(Mode::upsert(["id"]).track(["v"])),
            InvalidOptions,
            "only to scd2",
        ),
        (by_v, UnsupportedTarget, "--track"),
        (unique, UnsupportedTarget, "two versions"),
    ];
    for (load, kind, word) in cases {
        db.refuses(&load, "id,v,w\n1,a,2026-01-01\n", kind, &[word])
            .await;
    }
    db.refuses(&load(scd2()), "id,v\n1,a\n1,b\n", DuplicateKey, &[])
        .await;
}

#[tokio::test]
async fn closing_missing_keys_is_guarded_like_deleting_them() {
    let db = Db::new().await;
    let closing = load(Mode::scd2(["id"]).close_missing());
    for v in ["a", "b", "c"] {
        db.write(
            &closing.clone().max_delete(0),
            &format!("id,v\n1,{v}\n2,{v}\n"),
        )
        .await;
    }
    db.refuses(
        &closing.clone().max_delete_percent(49.0),
        "id,v\n1,c\n",
        Guard,
        &["1 of the 2"],
    )
    .await;
    assert_warned(
        &db.write(&closing, "id,v\n").await,
        &["every key is closed"],
    );
}
