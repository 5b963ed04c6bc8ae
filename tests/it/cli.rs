//! The `pgwright` binary, as a shell would run it.
#![cfg(feature = "cli")]

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Db, temp_dir};

const WAITING: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

/// Splits at spaces, except between backticks.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('`').enumerate();
    parts
        .flat_map(|(at, part)| {
            if at % 2 == 1 {
                vec![part]
            } else {
                part.split_whitespace().collect()
            }
        })
        .collect()
}

/// The binary in `folder`, with no database in its environment.
fn bare(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pgwright"));
    for (name, _) in std::env::vars() {
        if name == "DATABASE_URL" || (name.starts_with("PG") && !name.starts_with("PGWRIGHT")) {
            command.env_remove(name);
        }
    }
    command.args(words(line)).current_dir(folder);
    command
}

fn start(command: &mut Command) -> Child {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

/// The one line of JSON from a command that must end with `code`.
#[track_caller]
fn json_of(output: Output, code: i32) -> Value {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    assert_eq!(text(&output.stdout).lines().count(), 1, "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn run(db: &Db, line: &str, code: i32) -> Value {
    json_of(
        db.command(words(line)).arg("--json").output().unwrap(),
        code,
    )
}

#[track_caller]
fn printed(db: &Db, line: &str) -> String {
    let output = db.command(words(line)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    text(&output.stdout).to_owned()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

async fn until(what: &str, condition: impl AsyncFn() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll)
        .await
        .expect(what);
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[tokio::test]
async fn each_flag_reaches_the_write() {
    let cases: [(&str, &str, &[&str]); 17] = [
        (
            "id,v\n3,NA\n4,-9\n",
            "--null NA --null -9",
            &["(1,a)", "(2,b)", "(3,)", "(4,)"],
        ),
        ("id,v\n3,c\n", "--mode overwrite", &["(3,c)"]),
        (
            "id,v\n3,c\n",
            "--mode overwrite --where `id > 1`",
            &["(1,a)", "(3,c)"],
        ),
        (
            "id,v\n3,b\n",
            "--mode recreate-partition --key v",
            &["(1,a)", "(3,b)"],
        ),
        (
            "id,v\n2,x\n2,y\n",
            "--mode upsert-no-delete --order-by v",
            &["(1,a)", "(2,x)"],
        ),
        (
            "id,v\n1,x\n2,y\n",
            "--mode upsert --update-if `target.id = 2`",
            &["(1,a)", "(2,y)"],
        ),
        (
            "id,old,v\n9,2,z\n",
            "--mode merge --key id=old --exclude old",
            &["(1,a)", "(9,z)"],
        ),
        (
            "id,v\n9,B\n",
            "--mode merge --on `target.v = lower(source.v)`",
            &["(1,a)", "(9,B)"],
        ),
        (
            "id,v\n1,x\n7,x\n",
            "--mode merge --delete-if true --insert-if false",
            &["(2,b)"],
        ),
        ("id,v\n1,x\n", "--mode merge --delete-missing", &["(1,x)"]),
        (
            "id,v\n3,c\n",
            "--mode merge --delete-missing-if `target.id = 1`",
            &["(2,b)", "(3,c)"],
        ),
        (
            "id,v\n3,\n",
            "--mode merge --key v --null-keys distinct",
            &["(1,a)", "(2,b)", "(3,)"],
        ),
        (
            "id,v\n3,x\n3,y\n",
            "--mode sync --where `id > 1` --on-duplicate last",
            &["(1,a)", "(3,y)"],
        ),
        (
            "id\n3\n",
            "--truncate-table --allow-missing-columns",
            &["(3,)"],
        ),
        ("n\n007\n", "--recreate-table --columns `n int`", &["(7)"]),
        (
            "id,v,w\n3,c,d\n",
            "--add-columns",
            &["(1,a,)", "(2,b,)", "(3,c,d)"],
        ),
        ("id,v\n3,c\n", "--dry-run", &["(1,a)", "(2,b)"]),
    ];
    let db = Db::new().await;
    for (csv, flags, expected) in cases {
        db.sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v text)")
            .await;
        db.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b')").await;
        db.file("in.csv", csv);
        run(&db, &format!("write t in.csv {flags}"), 0);
        assert_eq!(db.rows("t").await, expected, "{flags}");
    }
    run(
        &db,
        "write t --query `SELECT 3::bigint AS id, 'c' AS v` --mode overwrite --cast",
        0,
    );
    assert_eq!(db.rows("t").await, ["(3,c)"]);
}

#[tokio::test]
async fn a_refusal_has_a_kind_and_an_exit_code_and_writes_nothing() {
    let usage = [
        (
            "write t in.csv --where true",
            "--where does not apply to mode append",
        ),
        (
            "write t in.csv --mode merge --on true --where true",
            "--where does not apply to mode merge",
        ),
        (
            "write t in.csv --mode sync --on true",
            "--on does not apply to mode sync",
        ),
        ("write t in.csv --key id", "--key"),
        ("write t in.csv --mode upsert --key ``", "a name is missing"),
        (
            "write t --query `SELECT 1` --null NA",
            "--null does not apply",
        ),
        ("write t in.csv --query `SELECT 1`", "Give one"),
        ("write t in.csv -", "standard input"),
        ("write t", "no input"),
        ("write t in.csv --local", "--url and --local"),
        ("write t in.csv --mode upsret", "upsert"),
        ("write t in.csv --partiton-by v", "--partition-by"),
        ("write t in.csv --lock-timeout 5", "unit"),
        ("plan t in.csv --dry-run", "--dry-run"),
        ("view v", "--query"),
    ];
    let failures = [
        ("write t missing.csv", "invalid_input"),
        ("write t in.csv --min-rows 3", "guard"),
        (
            "write t in.csv --mode sync --key id --max-delete 0",
            "guard",
        ),
        (
            "write t in.csv --mode sync --key id --max-delete 50%",
            "guard",
        ),
        (
            "write u in.csv --partition-by v --max-new-partitions 1",
            "guard",
        ),
        ("write u in.csv --no-create", "unsupported_target"),
        ("show u", "unsupported_target"),
    ];
    let db = Db::new().await;
    db.sql("CREATE TABLE t AS SELECT 1 AS id, 'a' AS v").await;
    db.file("in.csv", "id,v\n2,b\n3,c\n");
    for (line, says) in usage {
        let failure = run(&db, line, 2);
        assert_eq!(
            (&failure["status"], &failure["error"]["kind"]),
            (&json!("failed"), &json!("invalid_options"))
        );
        assert_has(failure["error"]["message"].as_str().unwrap(), &[says]);
    }
    for (line, kind) in failures {
        assert_eq!(run(&db, line, 1)["error"]["kind"], kind, "{line}");
    }
    assert_eq!(db.rows("t").await, ["(1,a)"]);
    assert_eq!(db.value("SELECT to_regclass('u')").await, "");
}

#[tokio::test]
async fn people_get_a_summary_on_stdout_and_warnings_on_stderr() {
    let db = Db::new().await;
    let mut child = start(&mut db.command(words("write t - --partition-by v")));
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"id,v\n1,a\n2,b\n")
        .unwrap();
    let first = child.wait_with_output().unwrap();
    let summary = [
        "public.t: append committed",
        "2 rows read: 2 inserted",
        "2 partitions written (2 new): v=a, v=b",
    ];
    assert_has(text(&first.stdout), &summary);

    db.file("empty.csv", "id,v\n");
    let emptied = db
        .command(words("write t empty.csv --mode overwrite"))
        .output()
        .unwrap();
    assert_has(text(&emptied.stdout), &["0 rows read: 2 deleted"]);
    assert!(
        text(&emptied.stderr).starts_with("warning: "),
        "{emptied:?}"
    );

    let failed = db.command(words("write t missing.csv")).output().unwrap();
    assert_eq!((failed.status.code(), text(&failed.stdout)), (Some(1), ""));
    assert_has(text(&failed.stderr), &["error: ", "missing.csv"]);
}

#[tokio::test]
async fn plan_changes_nothing_and_its_script_does_the_write() {
    let db = Db::new().await;
    db.file("in.csv", "id,v\n1,a\n");
    assert_eq!(run(&db, "plan t in.csv", 0)["status"], "planned");
    assert_has(&printed(&db, "plan t in.csv"), &["CREATE TABLE"]);
    assert_has(
        run(&db, "plan t in.csv --script", 0)["script"]
            .as_str()
            .unwrap(),
        &["CREATE TABLE"],
    );
    let script = printed(&db, "plan t in.csv --script");
    assert_eq!(db.value("SELECT to_regclass('t')").await, "");
    db.sql(&script).await;
    assert_has(
        &printed(&db, "view names --query `SELECT v FROM t`"),
        &["public.names"],
    );
    assert_eq!(db.rows("names").await, ["(a)"]);
}

#[tokio::test]
async fn show_gives_columns_partitions_in_order_and_first_rows() {
    let db = Db::new().await;
    db.file("in.csv", "id,n,v\n1,10,a\n2,9,\n3,9,c\n");
    run(
        &db,
        "write t in.csv --mode upsert --key id,n --partition-by `n,hash(id, 1)`",
        0,
    );
    db.sql("ANALYZE t").await;
    let shown = run(&db, "show t", 0);
    assert_eq!(shown["partition_by"], json!(["n", "hash(id, 1)"]));
    assert_eq!(
        shown["columns"][0],
        json!({"name": "id", "type": "bigint", "nullable": false, "primary_key": true})
    );
    assert_eq!(
        shown["partitions"][0]["bounds"],
        json!(["n = '9'", "hash(id) % 1 = 0"])
    );
    assert_eq!(
        shown["first_rows"],
        json!([["2", "9", null], ["3", "9", "c"], ["1", "10", "a"]])
    );
    assert_eq!(
        shown["bytes"].to_string(),
        db.value("SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('t')")
            .await
    );
    assert!(shown["estimated_rows"].as_u64() >= Some(3), "{shown}");
    assert_has(
        &printed(&db, "show t"),
        &[
            "2 partitions by n, hash(id, 1)",
            "primary key",
            "n = '10'",
            "NULL",
        ],
    );
}

#[tokio::test]
async fn show_takes_hand_made_tables_and_views() {
    let db = Db::new().await;
    db.sql(
        r#"CREATE TYPE mood AS ENUM ('calm');
           CREATE TABLE "My T" (at timestamptz, m mood) PARTITION BY RANGE (at);
           CREATE TABLE rest PARTITION OF "My T" DEFAULT;
           CREATE TABLE early PARTITION OF "My T" FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
           INSERT INTO "My T" SELECT '2026-02-01', 'calm' FROM generate_series(1, 30);
           CREATE VIEW v AS TABLE "My T";
           CREATE TABLE nothing ()"#,
    )
    .await;
    let shown = run(&db, r#"show `"My T"`"#, 0);
    assert_eq!(shown["partition_by"], json!([r#"RANGE ("at")"#]));
    assert_eq!(
        shown["partitions"][0]["bounds"],
        json!(["at from MINVALUE to '2026-01-01 00:00:00+00'"])
    );
    assert_eq!(shown["partitions"][1]["name"], "public.rest");
    assert_eq!(
        shown["first_rows"],
        json!(vec![["2026-02-01 00:00:00+00", "calm"]; 10])
    );
    let view = run(&db, "show v", 0);
    assert_eq!(
        (&view["first_rows"], &view["estimated_rows"]),
        (&shown["first_rows"], &Value::Null)
    );
    assert_has(&printed(&db, "show nothing"), &["0 columns", "No rows."]);
}

#[tokio::test]
async fn the_demo_tours_every_mode_again_and_spares_what_is_not_its_own() {
    let db = Db::new().await;
    db.sql("CREATE SCHEMA pgwright_demo; CREATE TABLE pgwright_demo.orders AS SELECT 'mine' AS v")
        .await;
    assert_eq!(run(&db, "demo", 1)["error"]["kind"], "unsupported_target");
    assert_eq!(db.rows("pgwright_demo.orders").await, ["(mine)"]);
    db.sql("DROP SCHEMA pgwright_demo CASCADE").await;

    let tour = printed(&db, "demo");
    assert_has(
        &tour,
        &[
            "$ pgwright write pgwright_demo.orders all.csv --mode sync",
            "error: broken.csv",
            "line 3",
        ],
    );
    assert!(!tour.contains(db.url()));
    db.sql("CREATE TABLE pgwright_demo.mine AS SELECT 'mine' AS v")
        .await;
    for child in [(); 2].map(|()| start(&mut db.command(["demo", "--json"]))) {
        let again = json_of(child.wait_with_output().unwrap(), 0);
        for mode in [
            "append",
            "overwrite",
            "recreate-partition",
            "upsert",
            "merge",
            "sync",
        ] {
            assert!(
                again["writes"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|write| write["mode"] == mode),
                "{mode}"
            );
        }
    }
    assert_eq!(db.rows("pgwright_demo.mine").await, ["(mine)"]);

    db.sql("CREATE VIEW on_top AS SELECT item FROM pgwright_demo.orders")
        .await;
    assert_has(
        run(&db, "demo", 1)["error"]["message"].as_str().unwrap(),
        &["on_top"],
    );
    assert_eq!(db.rows("on_top").await, ["(cup)", "(saucer)"]);
}

#[tokio::test]
async fn the_database_comes_from_a_flag_or_the_environment_and_is_never_guessed() {
    let db = Db::new().await;
    let folder = temp_dir();
    let write = || bare(folder.path(), "write t --query `SELECT 1 AS n` --json");
    for command in [
        &mut write(),
        write().env("DATABASE_URL", ""),
        write().args(["--url", ""]),
    ] {
        assert_has(
            json_of(command.output().unwrap(), 2)["error"]["message"]
                .as_str()
                .unwrap(),
            &["--local"],
        );
    }
    assert!(!folder.path().join(".pgwright").exists());

    json_of(write().env("DATABASE_URL", db.url()).output().unwrap(), 0);
    json_of(
        write()
            .env("DATABASE_URL", "not a url")
            .args(["--url", db.url()])
            .output()
            .unwrap(),
        0,
    );
    let config: tokio_postgres::Config = db.url().parse().unwrap();
    let host = match &config.get_hosts()[0] {
        tokio_postgres::config::Host::Tcp(host) => host.clone(),
        tokio_postgres::config::Host::Unix(path) => path.display().to_string(),
    };
    let variables = [
        ("PGHOST", host),
        (
            "PGPORT",
            config.get_ports().first().unwrap_or(&5432).to_string(),
        ),
        ("PGUSER", config.get_user().unwrap_or_default().to_owned()),
        (
            "PGPASSWORD",
            text(config.get_password().unwrap_or_default()).to_owned(),
        ),
        ("PGDATABASE", db.value("SELECT current_database()").await),
    ];
    json_of(write().envs(variables).output().unwrap(), 0);
    assert_eq!(db.rows("t").await, ["(1)"; 3]);
}

#[tokio::test]
async fn no_password_is_printed() {
    let db = Db::new().await;
    let folder = temp_dir();
    let nowhere = folder.path().display();
    let lines = [
        format!("show t --url `host={nowhere} user=me password=hunter2`"),
        format!("show t --url `host={nowhere} password=hunter2 nonsense`"),
        "show t postgres://me:hunter2@db.invalid/x".to_owned(),
        format!(
            "write t postgres://me:hunter2@db.invalid/x --url `{}`",
            db.url()
        ),
        "write `host=db.invalid password=hunter2` in.csv".to_owned(),
    ];
    for line in lines
        .iter()
        .flat_map(|line| [line.clone(), format!("{line} --json")])
    {
        let output = bare(folder.path(), &line).output().unwrap();
        let said = [text(&output.stdout), text(&output.stderr)].concat();
        assert!(
            !output.status.success() && said.contains("error") && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn a_closed_pipe_changes_no_exit_code() {
    let db = Db::new().await;
    for (line, code) in [
        ("write t --query `SELECT 1 AS n`", 0),
        ("show t", 0),
        ("--help", 0),
        ("show u", 1),
    ] {
        let (reader, closed) = std::io::pipe().unwrap();
        drop(reader);
        let status = db
            .command(words(line))
            .stdout(closed.try_clone().unwrap())
            .stderr(closed)
            .status();
        assert_eq!(status.unwrap().code(), Some(code), "{line}");
    }
    assert_eq!(db.rows("t").await, ["(1)"]);
}

#[tokio::test]
async fn a_signal_cancels_the_statement_on_the_server() {
    let db = Db::new().await;
    db.sql("CREATE TABLE t AS SELECT 1 AS n; SELECT pg_advisory_lock(7)")
        .await;
    let stuck =
        "write t --mode overwrite --query `SELECT 2 AS n FROM pg_advisory_xact_lock(7)` --json";
    for (sent, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let child = start(db.command(words(stuck)).args(["--lock-timeout", "1h"]));
        until("the write to wait", async || db.value(WAITING).await == "1").await;
        signal(&child, sent);
        assert_eq!(
            json_of(child.wait_with_output().unwrap(), code)["error"]["kind"],
            "interrupted"
        );
        until("the statement to end", async || {
            db.value(WAITING).await == "0"
        })
        .await;
    }
    assert_eq!(
        run(
            &db,
            &format!("{} --lock-timeout 200ms", stuck.replace("--json", "")),
            1
        )["error"]["kind"],
        "conflict"
    );
    assert_eq!(db.rows("t").await, ["(1)"]);
}

#[tokio::test]
async fn local_keeps_its_data_serves_two_commands_and_leaves_no_server() {
    let folder = temp_dir();
    let local = |line: &str| start(bare(folder.path(), line).args(["--local", "--json"]));
    let finish = |child: Child, code| json_of(child.wait_with_output().unwrap(), code);
    let running = || folder.path().join(".pgwright/data/postmaster.pid").exists();

    // The demo needs no flag, and does not follow the environment.
    json_of(
        bare(folder.path(), "demo --json")
            .env("DATABASE_URL", "not a url")
            .output()
            .unwrap(),
        0,
    );
    assert!(!running());

    // This one holds the server for as long as its input stays open.
    let mut slow = local("write t -");
    until("the server to start", async || running()).await;
    finish(local("write u --query `SELECT 1 AS n`"), 0);
    assert!(running());
    slow.stdin.take().unwrap().write_all(b"v\nkept\n").unwrap();
    finish(slow, 0);
    assert!(!running());

    let mut interrupted = local("write t -");
    let _open_input = interrupted.stdin.take();
    until("the server to start", async || running()).await;
    signal(&interrupted, Signal::TERM);
    finish(interrupted, 143);
    assert!(!running());

    finish(local("show nothing"), 1);
    assert!(!running());
    assert_eq!(finish(local("show t"), 0)["first_rows"], json!([["kept"]]));
}

#[tokio::test]
async fn a_misspelt_flag_or_column_gets_a_suggestion_and_a_pipe_no_colour() {
    let db = Db::with("CREATE TABLE t (order_id int PRIMARY KEY, region text)").await;
    db.file("a.csv", "order_id,region\n1,eu\n");
    db.file("b.csv", "order_id,regoin\n1,eu\n");
    for (line, suggestion) in [
        ("write t a.csv --partiton-by region", "'--partition-by'"),
        ("wirte t a.csv", "'write'"),
        ("write t a.csv --mode upsrt", "'upsert'"),
        (
            "write t a.csv --mode sync --key orderid",
            "Did you mean order_id?",
        ),
        ("write t a.csv --exclude regon", "Did you mean region?"),
        (
            "write new a.csv --partition-by regions",
            "Did you mean region?",
        ),
        ("write t b.csv", "did you mean region?"),
    ] {
        let said = db.command(words(line)).output().unwrap().stderr;
        assert!(
            text(&said).contains(suggestion) && !said.contains(&0x1b),
            "{line}: {}",
            text(&said)
        );
    }
}

#[test]
fn completions_and_the_version_need_no_database() {
    let said = |line| text(&bare(Path::new("."), line).output().unwrap().stdout).to_owned();
    for line in ["completions bash", "completions zsh", "completions fish"] {
        assert_has(
            &said(line),
            &["partition-by", "recreate-partition", "history"],
        );
    }
    assert_eq!(
        said("--version").trim(),
        concat!("pgwright ", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn help_tells_merge_from_sync_and_the_manual_has_every_flag() {
    let manual = include_str!("../../docs/command-line.md");
    let help = |line| text(&bare(Path::new("."), line).output().unwrap().stdout).to_owned();
    for line in ["--help", "write --help"] {
        assert_has(
            &help(line),
            &[
                "never deletes unless a clause says so",
                "some tools call MERGE",
                "Examples:",
            ],
        );
    }
    let plan = help("write --help") + &help("plan --help");
    let flags: Vec<&str> = plan
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|word| word.starts_with("--"))
        .collect();
    assert!(flags.contains(&"--script"), "{plan}");
    assert_has(manual, &flags);
}
