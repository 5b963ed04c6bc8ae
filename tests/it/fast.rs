//! The fast paths: load tables, swapped partitions, and repeated small writes. Each must show only
//! in speed.

use std::time::Duration;

use pgwright::{ErrorKind, Load, Mode, Predicate, Source, Strategy, col};

use crate::harness::{Db, assert_error, counts, load, t, written};

const DAYS: &str = "CREATE TABLE t (id int, day int, v text, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
    INSERT INTO t VALUES (1, 1, 'old'), (0, 1, 'gone'), (2, 2, 'old')";

/// Enough rows for load tables, on days 1, 3 and 4, as a file and as a query.
fn large() -> [String; 2] {
    let day = |id: usize| [1, 3, 4][(id - 1) % 3];
    let rows: String = (1..=45_000)
        .map(|id| format!("{id},{},new\n", day(id)))
        .collect();
    let query = "SELECT id, (ARRAY[1, 3, 4])[1 + (id - 1) % 3] AS day, 'new' AS v FROM generate_series(1, 45000) id";
    [format!("id,day,v\n{rows}"), query.to_owned()]
}

/// Only a partition that was attached full has statistics at once.
const ANALYZED: &str = "SELECT DISTINCT tablename FROM pg_stats WHERE tablename LIKE 't\\__' AND schemaname = 'public'";

#[tokio::test]
async fn large_inputs_attach_new_partitions_in_every_mode() {
    let cases = [
        (Mode::overwrite_where(col("day").ne(2)), (45_000, 0, 2)),
        (Mode::recreate_partition(), (45_000, 0, 2)),
        (Mode::upsert(["id", "day"]), (44_999, 1, 0)),
        (Mode::sync(["id", "day"]), (44_999, 1, 2)),
    ];
    let db = Db::new().await;
    for (mode, expected) in cases {
        for (input, from_file) in large().iter().zip([true, false]) {
            db.sql(&format!("DROP TABLE IF EXISTS t; {DAYS}")).await;
            let report = db.write(&load(mode.clone()), input).await;
            assert_eq!(
                (
                    counts(&report),
                    report.rows().read(),
                    report.rows().unchanged()
                ),
                (expected, 45_000, 0),
                "{mode:?}"
            );
            assert!(written(&report).ends_with(&["day=3+".into(), "day=4+".into()]));
            assert_eq!(
                db.value("SELECT count(*) FROM t WHERE v = 'new'").await,
                "45000"
            );
            if from_file || expected.1 == 0 {
                assert_eq!(db.select(ANALYZED).await, ["(t_3)", "(t_4)"], "{mode:?}");
            }
        }
    }
}

#[tokio::test]
async fn large_inputs_go_straight_into_a_table_that_has_no_partitions() {
    let (db, [rows, _]) = (
        Db::with("CREATE TABLE t (id int PRIMARY KEY, day int, v text)").await,
        large(),
    );
    // The rows come in several COPYs, where the general way has one INSERT.
    let commands = "SELECT count(DISTINCT cmin::text) > 1 FROM t";
    assert_eq!(
        counts(&db.write(&load(Mode::append()), &rows).await),
        (45_000, 0, 0)
    );
    assert_eq!(db.value(commands).await, "t");
    db.refuses(
        &load(Mode::append()),
        &rows,
        ErrorKind::Constraint,
        &["t_pkey"],
    )
    .await;
    let outside = load(Mode::overwrite_where(col("id").ne(44_000)));
    db.sql("DELETE FROM t WHERE id = 44000").await;
    db.refuses(
        &outside,
        &rows,
        ErrorKind::OutsidePredicate,
        &["line 44001"],
    )
    .await;
    assert_eq!(
        counts(&db.write(&load(Mode::overwrite()), &rows).await),
        (45_000, 0, 44_999)
    );

    db.sql("UPDATE t SET v = 'old' WHERE id <= 30000; DELETE FROM t WHERE id > 44990")
        .await;
    let report = db
        .write(&load(Mode::upsert(["id"])), &format!("{rows}7,1,last\n"))
        .await;
    let rows = report.rows();
    assert_eq!(
        (counts(&report), rows.unchanged(), rows.skipped()),
        ((10, 30_000, 0), 14_990, 1)
    );
    assert_eq!(db.rows("t WHERE v <> 'new'").await, ["(7,1,last)"]);
}

#[tokio::test]
async fn straight_copies_are_in_the_order_of_the_key() {
    let db = Db::with("CREATE TABLE t (id int PRIMARY KEY, v text, n int)").await;
    let text = |id: usize| "x".repeat(id % 40);
    let rows: String = (1..=45_000)
        .rev()
        .map(|id| format!("{},{},{id}\n", text(id), id % 7))
        .collect();
    assert_eq!(
        counts(
            &db.write(&load(Mode::append()), &format!("v,n,id\n{rows}"))
                .await
        ),
        (45_000, 0, 0)
    );
    let whole = "SELECT count(*) FROM t WHERE n = id % 7 AND v IS NOT DISTINCT FROM nullif(repeat('x', id % 40), '')";
    assert_eq!(db.value(whole).await, "45000");
    let rises = "SELECT count(*) > 43000 FROM (SELECT id - lag(id) OVER (ORDER BY ctid) AS step FROM t) s WHERE step = 1";
    assert_eq!(db.value(rises).await, "t");
}

#[tokio::test]
async fn what_a_load_table_cannot_settle_falls_back_to_dml() {
    let (db, [rows, _]) = (Db::with(DAYS).await, large());
    let last = |row: &str| format!("{rows}{row}\n");
    let upsert = load(Mode::upsert(["id", "day"]));
    db.refuses(
        &load(Mode::overwrite_where(Predicate::sql("v = 'new'"))),
        &last("0,3,x"),
        ErrorKind::OutsidePredicate,
        &["line 45002"],
    )
    .await;
    db.refuses(
        &upsert,
        &last("x,3,x"),
        ErrorKind::InvalidInput,
        &["line 45002", "\"id\""],
    )
    .await;
    db.refuses(&upsert, &last(",3,x"), ErrorKind::NullKey, &["line 45002"])
        .await;
    assert_eq!(
        db.write(&upsert, &last("2,3,again")).await.rows().skipped(),
        1
    );
    assert_eq!(db.rows("t WHERE id = 2 AND day = 3").await, ["(2,3,again)"]);

    db.sql(&format!(
        "DROP TABLE t; {DAYS}; CREATE PUBLICATION everything FOR TABLE t"
    ))
    .await;
    db.write(&upsert, &rows).await;
    assert_eq!(
        db.value("SELECT count(*) FROM pg_stat_user_tables WHERE last_analyze IS NOT NULL")
            .await,
        "0"
    );
}

#[tokio::test]
async fn a_swap_exchanges_the_storage_and_keeps_all_else() {
    let equipped = "CREATE INDEX by_v ON t (lower(v)) WHERE id > 0; CREATE UNIQUE INDEX \"own USING\" ON one (v); CREATE VIEW above AS TABLE t;
        ALTER TABLE one ADD CONSTRAINT short CHECK (length(v) < 9), SET (fillfactor = 80), OWNER TO pg_database_owner; COMMENT ON TABLE one IS 'first';
        GRANT SELECT ON one TO PUBLIC; GRANT UPDATE ON one TO pg_signal_backend WITH GRANT OPTION;
        ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO PUBLIC";
    let db = Db::with(&format!("{DAYS}; {equipped}")).await;
    let facts = "SELECT concat_ws(' ', relname, relowner::regrole, reloptions, obj_description(oid), pg_get_indexdef(oid), pg_get_expr(relpartbound, oid),
            (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid), ARRAY(SELECT unnest(relacl)::text ORDER BY 1),
            ARRAY(SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1))
        FROM pg_class c WHERE relnamespace = 'public'::regnamespace";
    let before = db.select(facts).await;
    let storage = "SELECT pg_relation_filenode('one')";
    let modes = [
        (Mode::recreate_partition(), 2),
        (Mode::overwrite_where(col("day").lt(2)), 1),
        (Mode::overwrite(), 2),
    ];
    for (mode, deleted) in modes {
        let old = db.value(storage).await;
        let swap = load(mode).strategy(Strategy::Swap);
        assert_eq!(
            counts(
                &db.write(&swap.clone().dry_run(), "id,day,v\n7,1,new\n")
                    .await
            ),
            (1, 0, deleted)
        );
        let report = db.write(&swap, "id,day,v\n7,1,new\n").await;
        assert_eq!(
            (counts(&report), report.warnings(), &*written(&report)[0]),
            ((1, 0, deleted), &[][..], "day=1")
        );
        assert_ne!(db.value(storage).await, old);
        assert_eq!(
            (db.select(facts).await, db.rows("above WHERE day = 1").await),
            (before.clone(), vec!["(7,1,new)".into()])
        );
    }
}

#[tokio::test]
async fn a_swap_that_would_lose_something_replaces_rows_and_says_so() {
    let cases = [
        ("", "v = 'new'", "only part"),
        ("CREATE VIEW direct AS TABLE one", "day = 1", "view direct"),
        (
            "CREATE INDEX by_v ON one (lower(v)); ALTER INDEX by_v ALTER 1 SET STATISTICS 500",
            "day = 1",
            "index",
        ),
        ("GRANT SELECT (v) ON one TO PUBLIC", "day = 1", "column"),
        (
            "ALTER TABLE one ALTER v SET (n_distinct = 5)",
            "day = 1",
            "column",
        ),
        (
            "CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            "day = 1",
            "the trigger same",
        ),
    ];
    let db = Db::new().await;
    for (sql, scope, reason) in cases {
        db.sql(&format!("DROP TABLE IF EXISTS t CASCADE; {DAYS}; {sql}"))
            .await;
        let report = db
            .write(
                &load(Mode::overwrite_where(Predicate::sql(scope))).strategy(Strategy::Swap),
                "id,day,v\n7,1,new\n",
            )
            .await;
        assert!(
            matches!(report.warnings(), [only] if only.contains(reason)),
            "{:?}",
            report.warnings()
        );
        assert_eq!(
            db.rows("one").await.len(),
            if sql.is_empty() { 3 } else { 1 }
        );
    }
    db.refuses(
        &load(Mode::append()).strategy(Strategy::Swap),
        "id,day,v\n",
        ErrorKind::InvalidOptions,
        &["--strategy"],
    )
    .await;
}

struct Row {
    id: i32,
    day: i32,
    v: &'static str,
}
pgwright::record!(Row { id, day, v });

#[tokio::test]
async fn a_repeated_small_write_needs_no_temporary_table_and_notices_every_change() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await;
    let upsert = Load::new(t(), Mode::upsert(["id", "day"]));
    let write = async |rows: &[(i32, i32, &'static str)]| {
        writer
            .write(
                &upsert,
                Source::from(
                    rows.iter()
                        .map(|&(id, day, v)| Row { id, day, v })
                        .collect::<Vec<_>>(),
                ),
            )
            .await
    };
    // A new event trigger is a change that the writer notices, so it is there from the start.
    let watch_ddl = "CREATE FUNCTION no() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
        CREATE EVENT TRIGGER no ON ddl_command_start EXECUTE FUNCTION no()";
    db.sql(watch_ddl).await;
    write(&[(1, 1, "old")]).await.unwrap();
    let refuse_ddl = "CREATE OR REPLACE FUNCTION no() RETURNS event_trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE ''no DDL''; END'";
    db.sql(refuse_ddl).await;
    let report = write(&[(1, 1, "old"), (2, 2, "new"), (3, 2, "new")])
        .await
        .unwrap();
    assert_eq!(
        (counts(&report), report.rows().unchanged(), written(&report)),
        ((1, 1, 0), 1, vec!["day=2".into()])
    );
    db.sql("DROP EVENT TRIGGER no").await;

    assert_eq!(
        write(&[(4, 1, "a"), (4, 1, "b")])
            .await
            .unwrap()
            .rows()
            .skipped(),
        1
    );
    assert_eq!(written(&write(&[(5, 3, "a")]).await.unwrap()), ["day=3+"]);
    db.sql("DROP TABLE t_3").await;
    assert_eq!(written(&write(&[(5, 3, "a")]).await.unwrap()), ["day=3+"]);
    write(&[(5, 3, "a")]).await.unwrap();
    write(&[(5, 3, "a")]).await.unwrap();
    // The role's own schema comes first on the search path.
    let own = db.value("SELECT quote_ident(current_user)").await;
    db.sql(&format!(
        "CREATE SCHEMA {own}; CREATE TABLE {own}.t (LIKE public.t INCLUDING ALL)"
    ))
    .await;
    assert_eq!(
        write(&[(5, 3, "a")]).await.unwrap().table(),
        format!("{own}.t")
    );
    db.sql(&format!("DROP SCHEMA {own} CASCADE")).await;
    write(&[(5, 3, "a")]).await.unwrap();
    write(&[(5, 3, "a")]).await.unwrap();
    writer.migrate().await.unwrap();
    write(&[(5, 3, "b")]).await.unwrap();
    writer.subscribe("s", ["t"]).await.unwrap();
    write(&[(5, 3, "c")]).await.unwrap();
    assert_eq!(writer.events(None).await.unwrap().len(), 1);
    writer.unsubscribe("s").await.unwrap();
    write(&[(5, 3, "d")]).await.unwrap();
    write(&[(5, 3, "d")]).await.unwrap();
    db.sql("ALTER TABLE t ADD extra int").await;
    assert_error(
        write(&[(5, 3, "e")]).await,
        ErrorKind::SchemaMismatch,
        &["extra"],
    );
    db.sql("ALTER TABLE t DROP extra, ALTER v TYPE varchar(4)")
        .await;
    write(&[(5, 3, "f")]).await.unwrap();
    assert_error(
        write(&[(5, 3, "too long")]).await,
        ErrorKind::InvalidInput,
        &["row 1", "too long"],
    );
    assert_eq!(db.rows("t_3").await, ["(5,3,f)"]);
}

#[tokio::test]
async fn an_empty_input_can_be_written_again() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await;
    let empty = db.file("none.json", "[]");
    for _ in 0..3 {
        let report = writer
            .write(&load(Mode::append()), Source::file(&empty))
            .await
            .unwrap();
        assert_eq!(report.rows().read(), 0);
    }
}

#[tokio::test]
async fn a_repeated_write_waits_its_whole_timeout_for_a_deferred_constraint() {
    let table = "CREATE TABLE t (id int, day int, v text);
        CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()";
    let db = Db::with(table).await;
    let writer = db.writer().await;
    let append = load(Mode::append()).lock_timeout(Duration::from_secs(10));
    let rows = [Row {
        id: 1,
        day: 1,
        v: "a",
    }];
    writer.write(&append, &rows).await.unwrap();
    db.sql("SELECT pg_advisory_lock(7)").await;
    let (written, ()) = tokio::join!(
        writer.write(&append, &rows),
        db.sql("SELECT pg_sleep(1.5), pg_advisory_unlock(7)")
    );
    assert_eq!(
        (counts(&written.unwrap()), db.rows("t").await.len()),
        ((1, 0, 0), 2)
    );
}

#[tokio::test]
async fn a_large_upsert_leaves_an_inheriting_table_alone() {
    let tables =
        "CREATE TABLE t (id int PRIMARY KEY, day int, v text); CREATE TABLE heir () INHERITS (t);
        INSERT INTO heir VALUES (1, 1, 'heir')";
    let (db, [rows, _]) = (Db::with(tables).await, large());
    assert_eq!(
        counts(&db.write(&load(Mode::upsert(["id"])), &rows).await),
        (45_000, 0, 0)
    );
    assert_eq!(db.rows("heir").await, ["(1,1,heir)"]);
}

#[tokio::test]
async fn a_large_input_draws_serial_numbers_in_its_own_order() {
    let db = Db::with("CREATE TABLE t (n serial, id int, day int, v text) PARTITION BY LIST (day)")
        .await;
    for input in large() {
        db.sql("TRUNCATE t RESTART IDENTITY").await;
        db.write(&load(Mode::append()), &input).await;
        assert_eq!(
            db.value("SELECT count(*) FROM t WHERE n = id").await,
            "45000"
        );
    }
}

#[tokio::test]
async fn a_large_input_finds_the_partition_of_a_fraction_of_a_second() {
    let table = "CREATE TABLE t (id int, at timestamp) PARTITION BY LIST (at);
        CREATE TABLE half PARTITION OF t FOR VALUES IN ('2026-01-01 00:00:00.5')";
    let db = Db::with(table).await;
    let rows: String = (0..60_000)
        .map(|id| format!("{id},2026-01-01 00:00:00.5\n"))
        .collect();
    db.write(&load(Mode::append()), &format!("id,at\n{rows}"))
        .await;
    assert_eq!(
        (
            db.value("SELECT count(DISTINCT cmin::text) > 1 FROM half")
                .await,
            db.leaves("t").await
        ),
        ("t".into(), 1)
    );
}
