//! Jobs that run unattended: their own SQL, their expiries, and the traps that they refuse.

use pgwright::ErrorKind::InvalidOptions;
use pgwright::{Job, JobReport, JobRun, Result, Status, Watcher};

use crate::harness::{Db, assert_error, assert_warned};

fn job(text: &str) -> JobRun {
    JobRun::new(Job::parse(text, "job.toml").unwrap())
}

async fn run(db: &Db, job: JobRun) -> Result<JobReport> {
    job.run(&db.writer().await).await
}

fn printed(db: &Db, line: &str) -> String {
    let output = db.command(line.split(' ')).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn the_example_pipeline_gets_through_two_nights() {
    let db = Db::new().await;
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/pipeline");
    let copy = |from: &str, to: &str| db.file(to, std::fs::read(example.join(from)).unwrap());
    let files = "load.toml clean.toml daily.toml retain.toml landing/first.csv customers/2026-03-02.csv customers/2026-03-03.csv";
    for name in files.split(' ') {
        copy(name, name);
    }
    let watch = "watch clean.toml daily.toml --once";
    printed(&db, watch);
    printed(&db, "run load.toml --set run.day=2026-03-02");
    copy("late/second.csv", "landing/second.csv");
    printed(&db, "run load.toml --set run.day=2026-03-03");
    let log = printed(&db, watch);
    assert!(
        log.starts_with("20") && log.contains("Z  pipeline.clean"),
        "{log}"
    );
    assert!(printed(&db, "run retain.toml").contains("1 partition expired: dt=2026-03-01"));
    printed(&db, watch);

    assert_eq!(
        db.rows("pipeline.daily").await,
        ["(2026-03-01,3,58.00)", "(2026-03-02,1,12.50)"]
    );
    assert_eq!(
        db.select("SELECT id FROM pipeline.raw_orders").await,
        ["(3)"]
    );
    assert_eq!(
        db.select("SELECT line FROM pipeline.bad_orders").await,
        ["(6)"]
    );
    let cities = "SELECT city, valid_to::date FROM pipeline.customers WHERE id = 8";
    assert_eq!(db.select(cities).await, ["(Lima,2026-03-03)", "(Quito,)"]);
    assert!(printed(&db, "show pipeline.raw_orders").contains("(customer)"));
}

#[tokio::test]
async fn sql_runs_around_the_writes_and_only_if_they_do() {
    let db = Db::with("CREATE TABLE log (n serial, what text)").await;
    let text = r#"
        before = "INSERT INTO log (what) VALUES ('a;'); INSERT INTO log (what) VALUES ({{ run.n }}) -- first"
        after = ["INSERT INTO log (what) SELECT count(*) FROM v"]
        [[write]]
        table = "t"
        mode = "APPEND"
        query = "SELECT 1 AS n"
        after = "INSERT INTO log (what) VALUES ('w' || {{ run.n }})"
        [[view]]
        name = "v"
        query = "TABLE t"
    "#;
    let backfill = job(text).each("run.n", 7..=8).run_id("x");
    for status in [Status::Committed, Status::AlreadyApplied] {
        assert_eq!(run(&db, backfill.clone()).await.unwrap().status(), status);
        assert_eq!(
            db.value("SELECT string_agg(what, ' ' ORDER BY n) FROM log")
                .await,
            "a; 7 w7 w8 2"
        );
    }

    let longer = job(text).each("run.n", 7..=9).run_id("x");
    assert_error(run(&db, longer).await, InvalidOptions, &["`before`"]);

    let write = "\n[[write]]\ntable = 'u'\nquery = 'SELECT 1 AS n'";
    let before = db.state().await;
    let failing = run(
        &db,
        job(&format!("after = 'SELECT 1; SELECT 1 / 0'{write}")),
    )
    .await;
    assert!(
        failing
            .unwrap_err()
            .to_string()
            .contains("after, statement 2")
    );
    let committing = run(&db, job(&format!("before = '/* first */ COMMIT'{write}"))).await;
    assert_error(committing, InvalidOptions, &["one transaction"]);
    assert_eq!(db.state().await, before);
    let function =
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END; SELECT f()";
    run(&db, job(&format!("after = '{function}'{write}")))
        .await
        .unwrap();
    assert_eq!(db.value("SELECT f()").await, "2");
}

#[tokio::test]
async fn a_write_may_not_read_a_table_whose_write_is_skipped() {
    let db = Db::new().await;
    let stage =
        "[[write]]\ntable = 'stage'\nmode = 'overwrite'\nquery = 'SELECT {{ run.n }}::int AS n'\n";
    let with = |query: &str| {
        let text = format!("{stage}[[write]]\ntable = 'raw'\nquery = '{query}'");
        job(&text).each("run.n", 1..=2).commit_each().run_id("b")
    };
    run(&db, job(stage).each("run.n", 1..=2).run_id("b"))
        .await
        .unwrap();
    db.sql("CREATE VIEW through AS TABLE stage").await;
    assert_error(
        run(&db, with("TABLE through")).await,
        InvalidOptions,
        &["line 5", "public.stage"],
    );
    let text = format!("{stage}[[write]]\ntable = 'raw'\nquery = 'TABLE stage'");
    let from_earlier = job(&text).each("run.n", 0..=1).run_id("b");
    assert_error(
        run(&db, from_earlier).await,
        InvalidOptions,
        &["run.n=1", "public.stage"],
    );
    run(&db, with("SELECT 5 AS n")).await.unwrap();
    assert_eq!(db.rows("raw").await, ["(5)", "(5)"]);
    let report = run(&db, with("TABLE stage")).await.unwrap();
    assert_eq!(report.status(), Status::AlreadyApplied);
}

#[tokio::test]
async fn a_misspelt_template_is_refused_beside_an_unused_value_and_else_a_warning() {
    let db = Db::new().await;
    let text = |braced| format!("[[write]]\ntable = 't'\nquery = \"SELECT '{braced}' AS v\"");
    for braced in ["{{ var.region }}", "{{region}}", "{{ Vars.region }}"] {
        let with_value = job(&format!("vars = {{ region = 'eu' }}\n{}", text(braced)));
        assert_error(
            run(&db, with_value).await,
            InvalidOptions,
            &[braced, "{{ vars.region }}"],
        );
    }
    let report = run(&db, job(&text("{{ var.region }}"))).await.unwrap();
    assert_warned(&report.writes()[0], &["{{ var.region }} is no template"]);
    let report = run(&db, job(&text("{{a},{b}} {{c}}"))).await.unwrap();
    assert_eq!(report.writes()[0].warnings(), [""; 0]);
}

#[tokio::test]
async fn a_watcher_refuses_a_job_that_could_never_run() {
    let db = Db::with(
        "CREATE TABLE t (ts date) PARTITION BY RANGE (ts); CREATE VIEW v AS TABLE t;
         CREATE TABLE leaf PARTITION OF t FOR VALUES FROM ('2026-01-01') TO ('2026-01-02')",
    )
    .await;
    let writer = db.writer().await;
    let watch = async |top: &str, variable: &str| {
        let text = format!(
            "name = 'j'\n{top}\n[[write]]\ntable = 'm'\nquery = 'SELECT {{{{ {variable} }}}} AS v'"
        );
        Watcher::new([Job::parse(&text, "j.toml")?])?
            .once()
            .run(&writer, |_| {})
            .await
    };
    let cases = [
        ("on_update = 'v'", "run.ts", "is a view"),
        ("on_update = 'leaf'", "run.ts", "public.t"),
        ("on_update = 't'", "run.dt", "run.ts, run.ts_end"),
        ("on_update = 't'", "rn.ts", "is no template"),
        (
            "on_update = 't'\nrun_mapping = { day = 'dt' }",
            "run.day",
            "no partition column",
        ),
    ];
    for (top, variable, word) in cases {
        assert_error(
            watch(top, variable).await,
            InvalidOptions,
            &["j.toml", word],
        );
    }
    watch(
        "on_update = 't'\nrun_mapping = { day = 'ts' }",
        "run.day_end",
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn a_backfill_says_how_far_it_is() {
    let db = Db::new().await;
    let write = "[[write]]\ntable = 't'\nquery = 'SELECT {{ run.day }} AS day'\n";
    db.file("days.toml", write.repeat(2));
    for flag in ["", " --commit-each"] {
        let log = printed(
            &db,
            &format!("run days.toml --each run.day=2026-01-01..2026-01-03{flag}"),
        );
        let headings = Vec::from_iter(log.lines().filter(|line| line.starts_with("day ")));
        assert_eq!(
            (headings.len(), headings[1]),
            (3, "day 2 of 3: run.day=2026-01-02")
        );
    }
}
