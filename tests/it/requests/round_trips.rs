//! A repeated write takes few round trips, and does just what a write of staged rows does.

use pgwright::{Action, Clause, Load, Mode, OnDuplicate, Report, Status, Writer, col};
use rust_decimal::Decimal;

use super::{LINES, lines, unrepeated};
use crate::harness::link::Link;
use crate::harness::pooler::Pooler;
use crate::harness::{Db, connect, counts, load, written};

struct Item {
    shop: i32,
    id: Decimal,
    mood: &'static str,
    tags: Vec<String>,
    code: Option<&'static str>,
    n: i32,
}
pgwright::record!(Item {
    shop,
    id,
    mood,
    tags,
    code,
    n
});

const KEY: [&str; 2] = ["shop", "id"];
const PLAIN: &str = "";
const LIST: &str = " PARTITION BY LIST (shop);
    CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1, 2)";
const HASH: &str = " PARTITION BY HASH (shop);
    CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)";

async fn items(partitioning: &str) -> Db {
    Db::with(&format!(
        "CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN amount AS int NOT NULL;
         CREATE TABLE t (shop int, gone int, id numeric(6, 1), mood mood, tags text[], code varchar(3), n amount,
                         twice int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY (shop, id)){partitioning};
         ALTER TABLE t DROP gone"
    ))
    .await
}

/// Of six rows, two are new, two changed and two as in the last round.
fn rows(round: i32, shop: impl Fn(i32) -> i32) -> Vec<Item> {
    let item = |id: i32| Item {
        shop: shop(id),
        id: id.into(),
        mood: ["glad", "sad"][id as usize % 2],
        tags: vec![id.to_string(); id as usize % 3],
        code: (id % 4 > 0).then_some("ab   "),
        n: if id % 2 == 0 { round } else { id },
    };
    (2 * round..2 * round + 6).map(item).collect()
}

/// A mode, and its rows in a round.
type Case = fn(i32) -> (Mode, Vec<Item>);

fn spread(round: i32) -> Vec<Item> {
    rows(round, |id| id % 3)
}

fn repeating(round: i32) -> Vec<Item> {
    let again = spread(round)
        .into_iter()
        .map(|item| Item { n: -item.n, ..item });
    spread(round).into_iter().chain(again.take(2)).collect()
}

const CASES: &[Case] = &[
    |round| (Mode::append(), spread(round * 10)),
    |round| (Mode::overwrite(), spread(round)),
    |round| {
        (
            Mode::overwrite_where(col("shop").eq(round % 2)),
            rows(round, |_| round % 2),
        )
    },
    |round| {
        (
            Mode::overwrite_where(col("id").is_in(2 * round - 1..2 * round + 6)),
            spread(round),
        )
    },
    |round| {
        (
            Mode::recreate_partition().key(["shop"]),
            rows(round, |id| id % 2),
        )
    },
    |round| (Mode::upsert(KEY), repeating(round)),
    |round| {
        (
            Mode::upsert(KEY).update_set("n", "target.n + source.n"),
            spread(round),
        )
    },
    |round| (Mode::insert_new(KEY), repeating(round)),
    |round| (Mode::merge(KEY), spread(round)),
    |round| {
        (
            Mode::merge(["id"]).on_duplicate(OnDuplicate::Last),
            repeating(round),
        )
    },
    |round| (Mode::merge(["id"]), rows(round, |id| (id + round) % 3)),
    |round| {
        (
            Mode::merge(KEY)
                .delete_if("source.n % 3 = 0")
                .update_if("source.n > 1"),
            spread(round),
        )
    },
    |round| {
        (
            Mode::merge_on("target.id = source.id")
                .when(Clause::matched(Action::Update).set("n", "target.n + 1")),
            spread(round),
        )
    },
    |round| (Mode::sync(KEY), spread(round)),
    |round| {
        (
            Mode::sync_where(KEY, col("id").ge(2 * round - 1)),
            spread(round),
        )
    },
    |round| (Mode::delete(KEY), repeating(round)),
];

fn outcome(report: &Report) -> String {
    let changes = serde_json::to_value(report.changes()).unwrap();
    let mut changes = Vec::from_iter(changes.as_array().unwrap().iter().map(ToString::to_string));
    changes.sort();
    format!(
        "{:?} {:?} {changes:?} {:?}",
        report.rows(),
        written(report),
        report.warnings()
    )
}

/// Each case runs alone, in a batch and in a caller's transaction, beside a twin that is staged.
async fn agrees_with_staged_rows(
    partitioning: &str,
    cases: &[Case],
    finish: fn(Load, i32) -> Load,
) {
    let (db, twin) = tokio::join!(items(partitioning), items(partitioning));
    let link = Link::to(db.url()).await;
    let writer = Writer::connect(&link.url).await.unwrap();
    let staging = twin.writer().await;
    let mut client = connect(&link.url).await;
    for each in [&writer, &staging] {
        each.migrate().await.unwrap();
    }
    let mut runs = 0..;
    for (number, case) in cases.iter().enumerate() {
        for each in [&db, &twin] {
            each.sql("DELETE FROM t; INSERT INTO t SELECT n % 3, n, 'sad', '{}', 'x', n FROM generate_series(-9, -1) g (m), abs(m) n").await;
        }
        for round in 1..=7 {
            let (mode, rows) = case(round);
            let load = finish(load(mode), runs.next().unwrap());
            let (report, round_trips) = link
                .count(async {
                    match round {
                        ..=3 => writer.write(&load, &rows).await.unwrap(),
                        4 => {
                            let mut batch = writer.batch().await.unwrap();
                            batch.write(&load, &rows).await.unwrap();
                            batch.commit().await.unwrap().remove(0)
                        }
                        _ => {
                            let mut transaction = client.transaction().await.unwrap();
                            let report = load.write_in(&mut transaction, &rows).await.unwrap();
                            transaction.commit().await.unwrap();
                            report
                        }
                    }
                })
                .await;
            let expected = staging.write(&unrepeated(&load), &rows).await.unwrap();
            let place = format!("case {number}, round {round}");
            assert_eq!(outcome(&report), outcome(&expected), "{place}");
            assert_eq!(db.rows("t").await, twin.rows("t").await, "{place}");
            // On its second write, a connection looks up the types that are not built in.
            let most = match round {
                3 => 2 + usize::from(report.run_id().is_some()),
                4 | 7 => 4,
                _ => usize::MAX,
            };
            assert!(
                round_trips <= most,
                "{place} took {round_trips} round trips"
            );
        }
    }
}

#[tokio::test]
async fn every_mode_on_a_plain_table_with_run_ids() {
    agrees_with_staged_rows(PLAIN, CASES, |load, run| load.run_id(run.to_string())).await;
}

#[tokio::test]
async fn every_mode_on_partitions_with_its_rows_back() {
    let partitions: Case = |round| (Mode::recreate_partition(), rows(round, |id| id % 2));
    let cases = [CASES, &[partitions]].concat();
    agrees_with_staged_rows(LIST, &cases, |load, _| {
        load.returning(["id", "tags", "twice"])
    })
    .await;
}

#[tokio::test]
async fn every_mode_where_only_the_server_can_route() {
    agrees_with_staged_rows(HASH, CASES, |load, _| load).await;
}

#[tokio::test]
async fn subscribers_and_a_used_run_id_cost_no_more() {
    let db = Db::with(LINES).await;
    let link = Link::to(db.url()).await;
    let writer = Writer::connect(&link.url).await.unwrap();
    writer.migrate().await.unwrap();
    db.sql(
        "INSERT INTO pgwright.subscriptions (subscriber, table_name) VALUES ('totals', 'public.t')",
    )
    .await;
    let append = load(Mode::append());
    writer.write(&append, lines(&[(1, 1, 1)])).await.unwrap();
    let (_, round_trips) = link
        .count(async { writer.write(&append, lines(&[(2, 1, 1)])).await.unwrap() })
        .await;
    assert_eq!(round_trips, 2);

    let once = append.run_id("once");
    writer.write(&once, lines(&[(3, 1, 1)])).await.unwrap();
    let (again, round_trips) = link.count(writer.write(&once, lines(&[(4, 1, 1)]))).await;
    assert_eq!(
        (again.unwrap().status(), round_trips),
        (Status::AlreadyApplied, 2)
    );
    let mut batch = writer.batch().await.unwrap();
    let again = batch.write(&once, lines(&[(4, 1, 1)])).await.unwrap();
    assert_eq!(again.status(), Status::AlreadyApplied);
    batch.commit().await.unwrap();
    let totals = "SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM pgwright.events), (SELECT count(*) FROM pgwright.runs)";
    assert_eq!(db.select(totals).await, ["(3,3,3)"]);
}

#[tokio::test]
async fn keys_that_are_equal_but_spelt_differently_are_still_duplicates() {
    let db = items(PLAIN).await;
    let writer = db.writer().await;
    for mode in [Mode::upsert(KEY), Mode::insert_new(KEY)] {
        for round in [1, 10] {
            let mut rows = spread(round + 20 * db.rows("t").await.len() as i32);
            rows.push(Item {
                id: rows[0].id + Decimal::new(1, 2),
                tags: Vec::new(),
                ..rows[0]
            });
            let report = writer.write(&load(mode.clone()), rows).await.unwrap();
            assert_eq!((counts(&report), report.rows().skipped()), ((6, 0, 0), 1));
        }
    }
}

#[tokio::test]
async fn behind_a_pooler_nothing_is_made_or_left() {
    let db = items(LIST).await;
    let Some(pooler) = Pooler::start(&db, 1) else {
        return;
    };
    let link = Link::to(&pooler.url).await;
    let writer = Writer::connect(&link.url).await.unwrap();
    for round in 1..=3 {
        let (report, round_trips) = link
            .count(writer.write(&load(Mode::sync(KEY)), spread(round)))
            .await;
        if round > 1 {
            assert_eq!((counts(&report.unwrap()), round_trips), ((2, 2, 2), 3));
        }
    }
    let left = "SELECT statement FROM pg_prepared_statements UNION ALL SELECT setting FROM pg_settings WHERE source = 'session'
                AND name = 'plan_cache_mode'";
    let left = connect(&pooler.url)
        .await
        .query_typed(left, &[])
        .await
        .unwrap();
    assert_eq!(left.len(), 0);
}

#[tokio::test]
async fn each_upsert_of_a_transaction_has_its_own_counts() {
    let db = Db::with(LINES).await;
    let writer = db.writer().await;
    let upsert = load(Mode::upsert(["order_id", "line"]).newer_by("quantity"));
    let mut batch = writer.batch().await.unwrap();
    let writes = [
        (&upsert, [5, 5], (2, 0, 0)),
        (&upsert, [6, 4], (0, 1, 1)),
        (&unrepeated(&upsert), [7, 7], (0, 2, 0)),
        (&upsert, [1, 1], (0, 0, 2)),
    ];
    for (load, [first, second], expected) in writes {
        let rows = lines(&[(1, 1, first), (1, 2, second)]);
        let rows = batch.write(load, rows).await.unwrap().rows();
        assert_eq!((rows.inserted(), rows.updated(), rows.skipped()), expected);
    }
    batch.commit().await.unwrap();
}

#[tokio::test]
async fn a_repeated_merge_names_the_partition_that_a_row_has_left() {
    for nulls in ["NOT NULL", "NULL"] {
        let db = Db::with(&format!(
            "CREATE TABLE t (order_id bigint, line int {nulls}, quantity int) PARTITION BY LIST (line);
             CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
             CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
             INSERT INTO t VALUES (7, 1, 0), (8, 2, 0)"
        ))
        .await;
        let link = Link::to(db.url()).await;
        let writer = Writer::connect(&link.url).await.unwrap();
        let merge = load(Mode::merge(["order_id"]).update_if("source.quantity > 0"));
        writer.write(&merge, lines(&[])).await.unwrap();
        let moving = writer.write(&merge, lines(&[(7, 2, 1)]));
        let (report, round_trips) = link.count(moving).await;
        assert_eq!(written(&report.unwrap()), ["line=1", "line=2"]);
        assert_eq!(round_trips, 2);
        assert_eq!(db.rows("two").await, ["(7,2,1)", "(8,2,0)"]);
    }
}

#[tokio::test]
async fn a_domain_over_an_enum_is_merged_and_partitioned_by() {
    let db = Db::with(
        "CREATE TYPE e AS ENUM ('a', 'b'); CREATE DOMAIN d AS e;
         CREATE TABLE t (id int, k d NOT NULL) PARTITION BY HASH (k);
         CREATE TABLE whole PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
    )
    .await;
    let writer = db.writer().await;
    let merge = load(Mode::merge(["id"]));
    for (k, updated) in [("a", 0), ("b", 1), ("b", 0), ("a", 1)] {
        let source = db.source(&format!("id,k\n1,{k}\n"));
        let report = writer.write(&merge, source).await.unwrap();
        assert_eq!(report.rows().updated(), updated);
        assert_eq!(db.rows("t").await, [format!("(1,{k})")]);
    }
}
