//! Plans and reports name the methods of a write, and a plan's steps and hazards are theirs.

use pgwright::{
    Bulk, ChosenMethod, CustomMode, ErrorKind, HazardKind, Load, Mode, ModeContext, Plan,
    Predicate, Report, Result, Statement, Strategy, Writer, col,
};

use crate::harness::proxy::Proxy;
use crate::harness::{Db, assert_error, counts, load, t};

pub const DAYS: &str = "DROP TABLE IF EXISTS t CASCADE;
    CREATE TABLE t (day int, id int, v text, PRIMARY KEY (day, id)) PARTITION BY LIST (day);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
    INSERT INTO t VALUES (1, 1, 'old'), (2, 1, 'old')";
const KEY: [&str; 2] = ["day", "id"];

/// Over a megabyte of rows for these days.
pub fn large(days: &[i32]) -> String {
    let row = |id: usize| format!("{},{id},new{id:020}\n", days[id % days.len()]);
    format!("day,id,v\n{}", (1..=30_000).map(row).collect::<String>())
}

pub fn large_query(day: i32) -> String {
    format!("SELECT {day} AS day, id, 'new' AS v FROM generate_series(1, 20000) AS id")
}

pub fn swap(mode: Mode) -> Load {
    load(mode).strategy(Strategy::Swap)
}

/// Such as `copy 1, attach 2`.
pub fn summary(methods: &[ChosenMethod]) -> String {
    let each = methods
        .iter()
        .map(|chosen| format!("{} {}", chosen.method(), chosen.partitions()));
    each.collect::<Vec<_>>().join(", ")
}

fn hazards(plan: &Plan) -> Vec<HazardKind> {
    plan.hazards().iter().map(|hazard| hazard.kind()).collect()
}

/// Plans the write and then does it. Both must name the same methods, for the same reasons.
pub async fn plan_and_write(db: &Db, writer: &Writer, load: &Load, input: &str) -> (Plan, Report) {
    let plan = writer.plan(load, db.source(input)).await.unwrap();
    let report = writer.write(load, db.source(input)).await.unwrap();
    assert_eq!(plan.methods(), report.methods(), "{load:?}");
    (plan, report)
}

#[tokio::test]
async fn a_plan_lists_the_statements_that_each_method_sends() {
    let new_table = Load::new(t().recreate_table(), Mode::upsert(["id"]));
    let cases = [
        (
            load(Mode::append()),
            "day,id,v\n1,2,new\n".to_owned(),
            "dml 1",
        ),
        (load(Mode::overwrite()), "day,id,v\n".to_owned(), "dml 0"),
        (
            load(Mode::overwrite()),
            large(&[1, 2, 3]),
            "copy 2, attach 1",
        ),
        (
            load(Mode::overwrite_where(col("day").eq(1))),
            large(&[1]),
            "copy 1",
        ),
        (
            load(Mode::recreate_partition()),
            large(&[2, 3]),
            "copy 1, attach 1",
        ),
        (load(Mode::append()), large_query(3), "attach 1"),
        (load(Mode::upsert(KEY)), large(&[1]), "dml 1"),
        (load(Mode::sync(KEY)), large(&[1, 3, 4]), "dml 1, attach 2"),
        (
            swap(Mode::recreate_partition()),
            "day,id,v\n1,2,new\n".to_owned(),
            "swap 1",
        ),
        (swap(Mode::overwrite()), large(&[1, 3]), "attach 1, swap 1"),
        (swap(Mode::upsert(KEY)), large(&[1, 3]), "attach 1, swap 1"),
        (swap(Mode::sync(KEY)), large_query(2), "swap 1"),
        (new_table, large(&[1]), "copy 1"),
    ];
    let db = Db::new().await;
    let proxy = Proxy::to(db.url()).await;
    let writer = Writer::connect(proxy.url()).await.unwrap().bulk(Bulk::Auto);
    for (load, input, expected) in cases {
        db.sql(DAYS).await;
        let before = db.state().await;
        let plan = writer.plan(&load, db.source(&input)).await.unwrap();
        assert_eq!(db.state().await, before);
        proxy.take_transcript();
        let report = writer.write(&load, db.source(&input)).await.unwrap();
        assert_eq!(summary(report.methods()), expected, "{load:?}");
        assert_eq!(plan.methods(), report.methods(), "{load:?}");

        let transcript = proxy.take_transcript();
        let sent: Vec<&str> = transcript
            .statements
            .iter()
            // The first try at a table's lock does not wait.
            .map(|statement| statement.sql.trim_end_matches(" NOWAIT"))
            .collect();
        let planned: Vec<&str> = plan.steps().iter().map(|step| step.sql()).collect();
        for sql in &planned {
            assert!(sent.contains(sql), "not sent: {sql}\n\n{plan}");
        }
        let verbs = [
            "INSERT",
            "DELETE",
            "MERGE",
            "WITH",
            "COPY \"",
            "CREATE TABLE",
            "ALTER",
            "DROP",
            "DO",
            "LOCK",
        ];
        let changes = |sql: &&str| verbs.iter().any(|verb| sql.starts_with(verb));
        for sql in sent.into_iter().filter(changes) {
            assert!(planned.contains(&sql), "not planned: {sql}\n\n{plan}");
        }
    }
}

#[tokio::test]
async fn dml_says_what_ruled_out_a_faster_method() {
    let trigger = "CREATE TRIGGER audit_rows AFTER INSERT ON t
        FOR EACH ROW EXECUTE FUNCTION pass()";
    let cases = [
        (trigger, "dml 2", "the trigger audit_rows"),
        (
            "CREATE PUBLICATION feed FOR TABLE t",
            "dml 1, copy 1",
            "the publication feed",
        ),
        (
            "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
            "dml 1, copy 1",
            "row security",
        ),
        (
            "CREATE RULE keep AS ON UPDATE TO t DO INSTEAD NOTHING",
            "dml 2",
            "rules",
        ),
        (
            "CREATE SEQUENCE s; ALTER TABLE t ADD n int DEFAULT 2 * nextval('s')",
            "dml 2",
            "the default of \"n\"",
        ),
    ];
    let pass = "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'";
    let db = Db::with(pass).await;
    let writer = db.writer().await.bulk(Bulk::Auto);
    for (sql, expected, why) in cases {
        db.sql(&format!("{DAYS}; {sql}")).await;
        let (_, report) = plan_and_write(
            &db,
            &writer,
            &Load::new(t().allow_missing_columns(), Mode::recreate_partition()),
            &large(&[1, 3]),
        )
        .await;
        assert_eq!(summary(report.methods()), expected, "{sql}");
        assert!(
            report.methods()[0].why().unwrap().contains(why),
            "{:?}",
            report.methods()
        );
    }
}

#[tokio::test]
async fn each_writer_has_its_own_setting() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await;
    let overwrite = load(Mode::overwrite());
    let cases = [
        (Bulk::Always, "day,id,v\n1,1,new\n".to_owned(), "copy 1"),
        (Bulk::Auto, "day,id,v\n1,1,new\n".to_owned(), "dml 1"),
        (Bulk::Never, large(&[1, 3]), "dml 2"),
    ];
    for (bulk, input, expected) in cases {
        let writer = writer.clone().bulk(bulk);
        let (_, report) = plan_and_write(&db, &writer, &overwrite, &input).await;
        assert_eq!(summary(report.methods()), expected);
        let mut batch = writer.batch().await.unwrap();
        let report = batch.write(&overwrite, db.source(&input)).await.unwrap();
        assert_eq!(summary(report.methods()), expected);
        batch.rollback().await;
    }
}

#[tokio::test]
async fn a_repeated_small_write_and_a_recorded_run_keep_their_methods() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await.bulk(Bulk::Auto);
    let upsert = load(Mode::upsert(KEY));
    for _ in 0..3 {
        let (_, report) = plan_and_write(&db, &writer, &upsert, "day,id,v\n1,1,a\n2,1,a\n").await;
        assert_eq!(summary(report.methods()), "dml 2");
    }
    writer.migrate().await.unwrap();
    let report = writer
        .write(&upsert.record(), db.source(&large(&[1, 3])))
        .await
        .unwrap();
    assert_eq!(
        writer.history(None).await.unwrap()[0].methods(),
        report.methods()
    );

    // A later version may store a method that this one does not know.
    db.sql("UPDATE pgwright.runs SET report = replace(report::text, 'attach', 'beam')::json")
        .await;
    assert_eq!(
        summary(writer.history(None).await.unwrap()[0].methods()),
        "dml 1"
    );
}

#[tokio::test]
async fn a_plan_foresees_a_fallback() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await.bulk(Bulk::Auto);
    let repeated = large(&[3]) + "3,7,again\n";
    let (_, report) = plan_and_write(&db, &writer, &load(Mode::upsert(KEY)), &repeated).await;
    assert_eq!(
        report.methods()[0].to_string(),
        "dml for 1 partition, because the input repeats a key"
    );
    assert_eq!(db.rows("t WHERE id = 7").await, ["(3,7,again)"]);

    let stray = large(&[1]) + "2,7,stray\n";
    let one_day = load(Mode::overwrite_where(col("day").eq(1)));
    assert_error(
        writer.plan(&one_day, db.source(&stray)).await,
        ErrorKind::OutsidePredicate,
        &["line 30002"],
    );
}

#[tokio::test]
async fn a_plan_foresees_what_a_new_table_will_rule_out() {
    let cases = [
        ("", "UNIQUE (day, id) NOT DEFERRABLE", "attach 1"),
        ("", "UNIQUE (day, id) DEFERRABLE", "dml 1"),
        ("", "UNIQUE (day, id) INITIALLY DEFERRED", "dml 1"),
        (
            "CREATE PUBLICATION feed FOR TABLES IN SCHEMA public",
            "v text",
            "dml 1",
        ),
    ];
    let db = Db::new().await;
    let writer = db.writer().await.bulk(Bulk::Always);
    for (sql, columns, expected) in cases {
        db.sql(&format!("DROP TABLE IF EXISTS t; {sql}")).await;
        let append = Load::new(t().partition_by(["day"]).columns(columns), Mode::append());
        let (_, report) = plan_and_write(&db, &writer, &append, "day,id,v\n1,1,a\n").await;
        assert_eq!(summary(report.methods()), expected, "{columns}");
    }
}

#[tokio::test]
async fn a_plan_tries_the_predicate_as_the_write_does() {
    let db = Db::new().await;
    let writer = db.writer().await.bulk(Bulk::Always);
    for (predicate, expected) in [
        ("day = 1 AND id > 1", "dml 1"),
        ("day = 1 AND w IS NOT NULL", "dml 1"),
        ("day = 1 AND w IS DISTINCT FROM 'other'", "swap 1"),
    ] {
        db.sql(DAYS).await;
        let mode = Mode::overwrite_where(Predicate::sql(predicate));
        let widen = Load::new(t().add_columns(), mode).strategy(Strategy::Swap);
        let (_, report) = plan_and_write(&db, &writer, &widen, "day,id,v,w\n1,2,a,b\n").await;
        assert_eq!(summary(report.methods()), expected, "{predicate}");
    }

    db.sql(DAYS).await;
    let whole_row = load(Mode::overwrite_where(Predicate::sql("t IS NOT NULL")));
    let (_, report) = plan_and_write(&db, &writer, &whole_row, "day,id,v\n1,2,a\n").await;
    assert_eq!(summary(report.methods()), "copy 1");
}

#[tokio::test]
async fn a_plan_warns_that_matched_rows_keep_their_identity() {
    let db = Db::with(
        "CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY, id int PRIMARY KEY, v text);
         INSERT INTO t (id, v) VALUES (1, 'old')",
    )
    .await;
    let writer = db.writer().await;
    let merge = load(Mode::merge(["id"]));
    let (plan, report) = plan_and_write(&db, &writer, &merge, "n,id,v\n7,1,new\n").await;
    assert!(report.warnings()[0].contains("GENERATED ALWAYS"));
    assert_eq!(plan.warnings(), report.warnings());
}

#[tokio::test]
async fn an_empty_upsert_makes_its_table_and_its_key() {
    let db = Db::new().await;
    let writer = db.writer().await.bulk(Bulk::Always);
    let upsert = Load::new(t().recreate_table(), Mode::upsert(["id"]));
    let (_, report) = plan_and_write(&db, &writer, &upsert, "id,v\n").await;
    assert_eq!(counts(&report), (0, 0, 0));
    db.sql("INSERT INTO t VALUES ('1', 'a') ON CONFLICT (id) DO NOTHING")
        .await;
}

#[tokio::test]
async fn the_plan_of_a_swap_has_its_hazards_and_no_warning() {
    use HazardKind::{BlocksReaders, BlocksWriters, DeletesRows};
    let db = Db::with(DAYS).await;
    let writer = db.writer().await;
    let swap = swap(Mode::recreate_partition());
    let input = "day,id,v\n1,2,new\n";
    let plan = writer.plan(&swap, db.source(input)).await.unwrap();
    assert_eq!(
        hazards(&plan),
        [BlocksWriters, BlocksWriters, BlocksReaders, DeletesRows]
    );
    assert_eq!(plan.warnings(), [""; 0]);

    let script = writer.script(&swap, db.source(input)).await.unwrap();
    assert!(
        script.contains("-- Warning: public.t was not swapped"),
        "{script}"
    );
}

#[tokio::test]
async fn a_custom_modes_delete_is_a_hazard() {
    struct Forget;
    impl CustomMode for Forget {
        fn name(&self) -> &str {
            "forget"
        }

        fn statements(&self, context: &ModeContext) -> Result<Vec<Statement>> {
            Ok(vec![Statement::delete(format!(
                "DELETE FROM {} AS target",
                context.target()
            ))])
        }
    }
    let db = Db::with(DAYS).await;
    let forget = load(Mode::custom(Forget));
    let plan = db
        .writer()
        .await
        .plan(&forget, db.source("day,id,v\n1,1,a\n"))
        .await
        .unwrap();
    assert!(hazards(&plan).contains(&HazardKind::DeletesRows), "{plan}");
}

#[tokio::test]
async fn only_a_real_subquery_rules_out_direct_copy() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await.bulk(Bulk::Always);
    for (predicate, expected) in [
        ("v <> 'select a vegetable' -- table", "copy 1"),
        ("day IN (SELECT 1)", "dml 1"),
    ] {
        let overwrite = load(Mode::overwrite_where(Predicate::sql(predicate)));
        let (_, report) = plan_and_write(&db, &writer, &overwrite, "day,id,v\n1,2,new\n").await;
        assert_eq!(summary(report.methods()), expected);
    }
}

#[tokio::test]
async fn an_error_names_no_load_table() {
    let db = Db::with(&format!(
        "{DAYS}; ALTER TABLE t ADD CONSTRAINT short CHECK (length(v) < 4)"
    ))
    .await;
    let writer = db.writer().await.bulk(Bulk::Always);
    let before = db.state().await;
    for (day, partition) in [(1, "one"), (3, "t_3")] {
        for input in [
            format!("SELECT {day} AS day, NULL::int AS id, 'a' AS v"),
            format!("SELECT {day} AS day, 1 AS id, 'too long' AS v"),
            format!("SELECT {day} AS day, 1 AS id, 'a' AS v FROM generate_series(1, 2)"),
            format!("day,id,v\n{day},1,too long\n"),
        ] {
            let written = writer
                .write(&swap(Mode::recreate_partition()), db.source(&input))
                .await;
            let error = assert_error(written, ErrorKind::Constraint, &[partition]);
            assert!(!error.to_string().contains("pgwright_load"), "{error}");
        }
    }
    assert_eq!(db.state().await, before);
}

#[tokio::test]
async fn values_that_share_a_new_partition_are_all_kept() {
    let table = "DROP TABLE IF EXISTS t;
        CREATE TABLE t (day int, id int, v text) PARTITION BY LIST (day);
        CREATE TABLE early PARTITION OF t FOR VALUES IN (1, 2) PARTITION BY LIST (v);
        CREATE TABLE early_a PARTITION OF early FOR VALUES IN ('a');
        INSERT INTO t VALUES (1, 0, 'a')";
    let file = "day,id,v\n1,1,a\n1,2,b\n2,3,b\n5,4,b\n";
    let query = "SELECT * FROM (VALUES (1, 1, 'a'), (1, 2, 'b'), (2, 3, 'b'), (5, 4, 'b')) AS r (day, id, v)";
    let db = Db::new().await;
    let writer = db.writer().await.bulk(Bulk::Always);
    for (input, mode, expected) in [
        (file, Mode::overwrite(), "dml 1, copy 1, attach 1"),
        (file, Mode::recreate_partition(), "dml 1, dml 1, attach 1"),
        (query, Mode::overwrite(), "dml 1, dml 1, attach 1"),
        (query, Mode::recreate_partition(), "dml 1, dml 1, attach 1"),
    ] {
        db.sql(table).await;
        let (_, report) = plan_and_write(&db, &writer, &load(mode), input).await;
        assert_eq!(summary(report.methods()), expected);
        assert_eq!(counts(&report), (4, 0, 1));
        assert_eq!(
            db.rows("t").await,
            ["(1,1,a)", "(1,2,b)", "(2,3,b)", "(5,4,b)"]
        );
    }
}

#[tokio::test]
async fn a_writer_notices_a_new_event_trigger() {
    let db = Db::with(DAYS).await;
    let writer = db.writer().await.bulk(Bulk::Always);
    let append = load(Mode::append());
    let old_day = db.source("day,id,v\n1,2,new\n");
    writer.write(&append, old_day).await.unwrap();
    db.sql(
        "CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
         CREATE EVENT TRIGGER watch ON ddl_command_end EXECUTE FUNCTION watch()",
    )
    .await;
    let (_, report) = plan_and_write(&db, &writer, &append, "day,id,v\n3,1,new\n").await;
    assert_eq!(summary(report.methods()), "dml 1");
    assert_eq!(
        report.methods()[0].why(),
        Some("the database has the event trigger watch")
    );
}

#[tokio::test]
async fn a_predicate_on_a_drawn_column_is_judged_alike_by_every_method() {
    let db = Db::with("CREATE TABLE t (v text, w serial)").await;
    let target = crate::harness::t().allow_missing_columns();
    let overwrite = Load::new(target, Mode::overwrite_where(col("w").gt(0)));
    for bulk in [Bulk::Never, Bulk::Always] {
        let writer = db.writer().await.bulk(bulk);
        let refused = writer.write(&overwrite, db.source("v\na")).await;
        assert_eq!(
            refused.unwrap_err().kind(),
            pgwright::ErrorKind::OutsidePredicate
        );
    }
}
