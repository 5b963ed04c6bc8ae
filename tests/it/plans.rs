//! A write's SQL before it runs: `plan` and `compile`.

use std::time::Duration;

use pgwright::{ErrorKind, HazardKind, Load, Mode, Schema, ServerVersion, Target, Writer, col};

use crate::custom::soft_delete::SoftDelete;
use crate::harness::{Db, PrivateServer, assert_error, connect, lacks_binaries, load, t};

const PARTED: &str = "DROP TABLE IF EXISTS t;
    CREATE TABLE t (id bigserial, v text, PRIMARY KEY (id, v)) PARTITION BY LIST (v);
    CREATE TABLE t_a PARTITION OF t FOR VALUES IN ('a'); INSERT INTO t VALUES (1, 'a'), (2, 'a')";

/// Writes to [`PARTED`] that need a new partition, and most of them more DDL.
fn writes() -> Vec<(Load, &'static str)> {
    let rows = "id,v\n3,a\n9,b";
    let wider = "id,v,n\n3,a,1\n9,b,2";
    let mut writes = Vec::new();
    for mode in [
        Mode::append(),
        Mode::overwrite(),
        Mode::overwrite_where(col("id").gt(0)),
        Mode::recreate_partition(),
        Mode::upsert(["id", "v"]),
        Mode::merge(["id"]),
        Mode::sync(["id"]),
    ] {
        let targets = [
            (t(), rows),
            (t(), "SELECT id + 2 AS id, chr(96 + id::int) AS v FROM t"),
            (t().truncate_table(), rows),
            (t().recreate_table().partition_by(["v"]), wider),
            (t().add_columns(), wider),
            (Target::new("fresh.t").unwrap().partition_by(["v"]), rows),
        ];
        writes.extend(targets.map(|(target, input)| (Load::new(target, mode.clone()), input)));
    }
    writes
}

#[tokio::test]
async fn a_plan_changes_nothing_and_takes_only_read_locks() {
    let db = Db::with(PARTED).await;
    let writer = db.writer().await;
    let before = db.state().await;
    // Holds the writers' locks on both tables, and one that lets nothing but a plain SELECT by.
    let mut holder = writer.batch().await.unwrap();
    for table in ["t", "fresh.t"] {
        let merge = Load::new(Target::new(table).unwrap(), Mode::merge(["id"]));
        holder
            .write(&merge, db.source("SELECT 1::bigint AS id, 'a' AS v"))
            .await
            .unwrap();
    }
    holder
        .client()
        .batch_execute("LOCK t IN EXCLUSIVE MODE")
        .await
        .unwrap();
    for (load, input) in writes() {
        let load = load.lock_timeout(Duration::from_secs(2));
        writer
            .plan(&load, db.source(input))
            .await
            .unwrap_or_else(|error| panic!("{error}\n{load:?}"));
        writer
            .script(&load, db.source(input))
            .await
            .unwrap_or_else(|error| panic!("{error}\n{load:?}"));
    }
    holder.rollback().await;
    let counting = db.source("SELECT nextval('t_id_seq') AS id, 'a' AS v");
    assert_error(
        writer.plan(&load(Mode::append()), counting).await,
        ErrorKind::Database,
        &["read-only"],
    );
    assert_eq!(db.state().await, before);
    assert_eq!(
        db.select("SELECT is_called, to_regnamespace('fresh') FROM t_id_seq")
            .await,
        ["(f,)"]
    );
}

#[tokio::test]
async fn a_plans_steps_are_the_ones_that_the_server_logs_for_the_write() {
    if lacks_binaries() {
        return;
    }
    let server = PrivateServer::start(&["log_statement=all"]).unwrap();
    let db = Db::new().await;
    let client = connect(&server.url()).await;
    let writer = Writer::connect(&server.url()).await.unwrap();
    let log = || std::fs::read_to_string(server.data().with_file_name("server.log")).unwrap();
    for (load, input) in writes() {
        client
            .batch_execute(&format!("DROP SCHEMA IF EXISTS fresh CASCADE; {PARTED}"))
            .await
            .unwrap();
        let plan = writer.plan(&load, db.source(input)).await.unwrap();
        let start = log().len();
        writer.write(&load, db.source(input)).await.unwrap();
        let ran = log()[start..].replace("\n\t", "\n");

        let mut rest = &ran[..];
        let mut unplanned = String::new();
        for step in plan.steps() {
            let (skipped, after) = (rest.split_once(step.sql())).unwrap_or_else(|| {
                panic!(
                    "did not run, or not in order: {}\n\n{plan}\n\n{ran}",
                    step.sql()
                )
            });
            unplanned += skipped;
            rest = after;
        }
        unplanned += rest;
        for change in [
            "INSERT ",
            "UPDATE ",
            "DELETE ",
            "MERGE ",
            "TRUNCATE ",
            "CREATE TABLE",
            "ALTER ",
            "DROP ",
        ] {
            assert!(
                !unplanned.contains(&format!(": {change}")),
                "{change}is not in:\n{plan}\n\n{unplanned}"
            );
        }
    }
}

#[tokio::test]
async fn a_plan_gives_columns_and_hazards_or_the_writes_error() {
    use HazardKind::{BlocksReaders, BlocksWriters, DeletesRows, DropsTable};
    let db = Db::with(PARTED).await;
    let writer = db.writer().await;
    for (load, input, expected) in [
        (load(Mode::append()), "id,v\n3,a", &[][..]),
        (load(Mode::append()), "id,v\n3,b", &[BlocksReaders]),
        (
            load(Mode::sync(["id"])),
            "id,v\n3,a",
            &[BlocksWriters, DeletesRows],
        ),
        (
            Load::new(t().recreate_table(), Mode::append()),
            "id,v\n3,a",
            &[BlocksWriters, BlocksReaders, DropsTable],
        ),
    ] {
        let plan = writer.plan(&load, db.source(input)).await.unwrap();
        assert_eq!(
            plan.hazards()
                .iter()
                .map(|hazard| hazard.kind())
                .collect::<Vec<_>>(),
            expected,
            "{plan}"
        );
        assert_eq!(
            plan.columns().collect::<Vec<_>>(),
            [("id", "bigint"), ("v", "text")]
        );
    }
    for (input, kind) in [
        ("id,w\n1,a", ErrorKind::SchemaMismatch),
        ("id,v\nx,a", ErrorKind::InvalidInput),
        ("id,v\n1,a\n1,b", ErrorKind::DuplicateKey),
    ] {
        assert_error(
            writer
                .plan(&load(Mode::sync(["id"])), db.source(input))
                .await,
            kind,
            &[],
        );
    }
}

#[test]
fn each_mode_compiles_to_its_snapshot() {
    let schema = Schema::new([
        ("id", "bigint"),
        ("Ship Date", "date"),
        ("it's", "numeric(12,2)"),
    ]);
    let target = Target::new(r#"shop."Order ""Items""""#)
        .unwrap()
        .partition_by(["Ship Date"]);
    let day = || col("Ship Date").eq("2026-01-01");
    for (name, mode) in [
        ("append", Mode::append()),
        ("overwrite", Mode::overwrite()),
        ("overwrite_where", Mode::overwrite_where(day())),
        ("recreate_partition", Mode::recreate_partition()),
        ("upsert", Mode::upsert(["id", "Ship Date"])),
        (
            "merge",
            Mode::merge(["id"]).delete_if(r#"source."it's" < 0"#),
        ),
        ("sync", Mode::sync(["id"])),
        ("sync_where", Mode::sync_where(["id"], day())),
        ("scd2", Mode::scd2(["id"]).close_missing()),
        ("custom", Mode::custom(SoftDelete).key(["id"])),
    ] {
        let load = Load::new(target.clone(), mode);
        let [old, new] = [ServerVersion::V15, ServerVersion::V17]
            .map(|version| load.compile(&schema, version).unwrap().to_string());
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            if old == new {
                insta::assert_snapshot!(format!("{name}_15_and_17"), old);
            } else {
                insta::assert_snapshot!(format!("{name}_15"), old);
                insta::assert_snapshot!(format!("{name}_17"), new);
            }
        });
    }
}

#[test]
fn each_mode_compiles_for_citus_to_its_snapshot() {
    let schema = Schema::new([("id", "bigint"), ("Ship Date", "date"), ("it's", "json")]);
    let table = || Target::new(r#"shop."Order ""Items""""#).unwrap();
    let sharded = || table().distribute_by("id").partition_by(["Ship Date"]);
    let day = || col("Ship Date").eq("2026-01-01");
    for (name, target, mode) in [
        ("append", sharded(), Mode::append()),
        ("overwrite_where", sharded(), Mode::overwrite_where(day())),
        (
            "recreate_groups",
            sharded(),
            Mode::recreate_partition().key(["Ship Date"]),
        ),
        ("upsert", sharded(), Mode::upsert(["id", "Ship Date"])),
        (
            "merge_on",
            sharded(),
            Mode::merge_on("target.id = source.id AND source.id > 0").delete_if("target.id < 9"),
        ),
        ("sync_where", sharded(), Mode::sync_where(["id"], day())),
        ("reference_sync", table().reference(), Mode::sync(["id"])),
    ] {
        let plan = Load::new(target, mode)
            .compile(&schema, ServerVersion::V17)
            .unwrap()
            .to_string();
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format!("citus_{name}"), plan);
        });
    }
}

#[tokio::test]
async fn what_needs_citus_or_is_beyond_it_is_refused() {
    let db = Db::new().await;
    let schema = Schema::new([("id", "int"), ("v", "text")]);
    db.refuses(
        &Load::new(t().reference(), Mode::append()),
        "id\n1",
        ErrorKind::UnsupportedTarget,
        &["need Citus"],
    )
    .await;
    let compile = |on: &str| {
        Load::new(t().distribute_by("id"), Mode::merge_on(on)).compile(&schema, ServerVersion::V17)
    };
    for on in [
        "(SOURCE.id = target.\"id\")",
        "target.v = ' or ' and (target.id=source.id AND (1 = 1 OR false))",
    ] {
        compile(on).unwrap();
    }
    for on in [
        "target.id >= source.id",
        "NOT target.id = source.id",
        "(true) OR (true) AND (target.id = source.id)",
    ] {
        assert_error(compile(on), ErrorKind::UnsupportedTarget, &["--on lacks"]);
    }
}
