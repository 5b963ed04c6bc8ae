//! A script, run by psql or as a refinery migration, does what the write does.

use std::process::Command;

use pgwright::{ErrorKind, Load, Mode, NullKeys, Source, Target, col};
use refinery::{Migration, Runner};

use crate::custom::soft_delete::SoftDelete;
use crate::harness::postgres::Binaries;
use crate::harness::{Db, assert_error, lacks_binaries, load, t};
use crate::modes::every_mode;

const PLAIN: &str = "CREATE TABLE t (id bigserial PRIMARY KEY, v text); INSERT INTO t (v) VALUES ('a'), ('b'), ('kept')";
const PARTED: &str = "CREATE TABLE t (id bigint PRIMARY KEY, v text) PARTITION BY LIST (id);
    CREATE TABLE low PARTITION OF t FOR VALUES IN (1, 2, 3); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'kept')";
/// Settings under which careless SQL would store other values.
const ODD: &str =
    "SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard;
    SET standard_conforming_strings = off";

/// Returns what psql says if it fails.
fn psql(db: &Db, script: &str) -> Result<(), String> {
    // The folder may hold only links to the server's programs.
    let initdb = Binaries::find(None)
        .unwrap()
        .dir
        .join("initdb")
        .canonicalize()
        .unwrap();
    let beside = initdb.with_file_name("psql");
    let mut psql = Command::new(if beside.exists() {
        beside
    } else {
        "psql".into()
    });
    psql.args([
        "-X",
        "-v",
        "ON_ERROR_STOP=1",
        "-d",
        db.url(),
        "-c",
        ODD,
        "-f",
    ]);
    let output = psql
        .arg(db.file("script.sql", script))
        .env("PGCLIENTENCODING", "UTF8")
        .output()
        .unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

async fn migrate(db: &Db, script: &str) {
    let runner = Runner::new(&[Migration::unapplied("V1__write", script).unwrap()]);
    runner
        .run_async(&mut db.client().await)
        .await
        .unwrap_or_else(|error| panic!("{error:?}\n{script}"));
    db.sql("DROP TABLE refinery_schema_history").await;
}

/// Every relation by name, with its definition and its rows.
async fn contents(db: &Db) -> Vec<String> {
    db.select(
        "SELECT oid::regclass, pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid), pg_get_indexdef(oid),
             ARRAY(SELECT (attname, atttypid, atttypmod, attnotnull)::text FROM pg_attribute
                   WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
             ARRAY(SELECT pg_get_constraintdef(k.oid) FROM pg_constraint k WHERE conrelid = c.oid ORDER BY 1),
             CASE relkind WHEN 'S' THEN pg_sequence_last_value(oid)::text WHEN 'r' THEN query_to_xml(
                 format('SELECT (to_jsonb(r) - ''{valid_from,valid_to}''::text[])::text FROM %s r ORDER BY 1', oid::regclass),
                 false, true, '')::text END
         FROM pg_class c WHERE relnamespace::regnamespace::text IN ('public', 'fresh')",
    )
    .await
}

async fn assert_same(db: &Db, setup: &str, load: &Load, input: &str) {
    let reset =
        format!("DROP SCHEMA IF EXISTS public, fresh CASCADE; CREATE SCHEMA public; {setup}");
    db.sql(&reset).await;
    let script = db.writer().await.script(load, db.source(input)).await;
    let script = script.unwrap_or_else(|error| panic!("{error}\n{load:?}"));
    db.write(load, input).await;
    let expected = contents(db).await;

    db.sql(&reset).await;
    migrate(db, &script).await;
    assert_eq!(contents(db).await, expected, "{script}");
    if !lacks_binaries() {
        db.sql(&reset).await;
        psql(db, &script).unwrap_or_else(|error| panic!("{error}\n{script}"));
        assert_eq!(contents(db).await, expected, "{script}");
    }
}

#[tokio::test]
async fn every_mode_on_new_and_existing_tables() {
    let db = Db::new().await;
    let fresh = Target::new("fresh.t").unwrap().partition_by(["id"]);
    for (at, mode) in every_mode().into_iter().enumerate() {
        // The first is append, which cannot repeat a key.
        for (setup, target) in [("", t()), ("", fresh.clone()), (PLAIN, t()), (PARTED, t())] {
            let input = if at == 0 {
                "id,v\n7,b\n8,x"
            } else {
                "id,v\n2,b\n8,x"
            };
            assert_same(&db, setup, &Load::new(target, mode.clone()), input).await;
        }
    }
}

#[tokio::test]
async fn flags_clauses_duplicates_and_queries() {
    let db = Db::new().await;
    let twins = "id,v\n2,z\n2,y\n8,m\n8,n";
    let query = "SELECT id + 1 AS id, v || '!' AS v FROM t; -- moved";
    let clauses = Mode::merge(["id"])
        .delete_if("source.v IS NULL")
        .delete_missing_if("target.v = 'kept'");
    for (load, input) in [
        (load(Mode::upsert(["id"])), twins),
        (load(Mode::merge(["id"]).order_by("v DESC")), twins),
        (
            load(
                Mode::merge_on("target.id > source.id")
                    .order_by("v")
                    .delete_if("true"),
            ),
            "id,v\n1,x\n2,y",
        ),
        (load(clauses), "id,v\n1,\n2,x\n9,y"),
        (
            load(Mode::merge(["v"]).null_keys(NullKeys::Match)),
            "id,v\n9,\n8,a",
        ),
        (
            load(Mode::sync_where(["id"], col("id").ge(2))),
            "id,v\n3,x\n4,y",
        ),
        (
            load(Mode::recreate_partition().key(["id"])),
            "id,v\n2,x\n9,y",
        ),
        (load(Mode::sync(["id"])), "id,v\n"),
        (load(Mode::sync(["id"])), query),
        (load(Mode::overwrite()), query),
        (Load::new(t().truncate_table(), Mode::append()), query),
        (
            Load::new(
                t().recreate_table().partition_by(["v", "hash(id, 2)"]),
                Mode::recreate_partition(),
            ),
            query,
        ),
        (
            Load::new(t().add_columns(), Mode::upsert(["id"])),
            "id,v,n\n1,a,1.50\n9,b,2",
        ),
        (
            Load::new(t().cast(), Mode::append()),
            "SELECT 8.6 AS id, 1 AS v",
        ),
        (
            Load::new(t().recreate_table(), Mode::custom(SoftDelete).key(["id"])),
            "id,v\n1,a",
        ),
    ] {
        for setup in [PLAIN, PARTED] {
            assert_same(
                &db,
                &format!("{setup}; UPDATE t SET v = NULL WHERE id = 2"),
                &load,
                input,
            )
            .await;
        }
    }
}

#[tokio::test]
async fn awkward_names_and_values() {
    let db = Db::new().await;
    let setup = r#"CREATE TABLE t (id int, found text, "a ""b"" $pgwright$" bytea, at timestamptz, f float8,
        span interval, doc json, list text[], c char(3), bits bit(3), n numeric, loop bool)"#;
    let input = r#"id,found,"a ""b"" $pgwright$",at,f,span,doc,list,c,bits,n,loop
1,"it's \n $$ $pgwright_$ :name % é 😀
\q
-- x",\x00ff,2026-03-04 05:06:07.000008,0.30000000000000004,-1 day +2 hours,"{""a"":  ""\\""}","{""a,b"",NULL}",a,101,1.500,t
2,"",,infinity,NaN,-1 year -1 day,null,{},"",,NaN,
3,,,,-0,,,,,,,f"#;
    for mode in [
        Mode::append(),
        Mode::sync(["id"]),
        Mode::overwrite_where(col("id").gt(0)),
    ] {
        assert_same(&db, setup, &load(mode), input).await;
    }
    let target = Target::new("\"Order \"\"Items\"\"\n$pgwright$\"")
        .unwrap()
        .partition_by(["v", "day(at)"]);
    let input =
        "v,at\nit's \\ 100%,2026-03-04 23:30+00\n,2026-03-05 00:30+00\n\"\",2026-03-05 00:30+00";
    assert_same(
        &db,
        "",
        &Load::new(target, Mode::recreate_partition()),
        input,
    )
    .await;
}

#[tokio::test]
async fn inlined_values_do_not_depend_on_the_settings_that_they_were_read_under() {
    let db = Db::new().await;
    let name = db.value("SELECT current_database()").await;
    db.sql(&format!(
        "ALTER DATABASE {name} SET IntervalStyle = sql_standard"
    ))
    .await;
    let span = Source::query(
        "SELECT make_interval(days => $1, hours => -2) AS span",
        &[&-1],
    );
    db.sql(
        &db.writer()
            .await
            .script(&load(Mode::append()), span)
            .await
            .unwrap(),
    )
    .await;
    assert_eq!(db.value("TABLE t").await, "-1 days -02:00:00");
}

#[tokio::test]
async fn scripts_share_a_transaction_and_leave_its_settings() {
    let db = Db::with(PLAIN).await;
    let writer = db.writer().await;
    let append = load(Mode::append());
    let first = writer
        .script(&append, db.source("id,v\n7,x"))
        .await
        .unwrap();
    let second = writer
        .script(
            &append,
            Source::query("SELECT $1::bigint AS id, 'y' AS v", &[&8_i64]),
        )
        .await;
    let zone = "INSERT INTO t (v) VALUES (current_setting('TimeZone'))";
    migrate(
        &db,
        &format!(
            "SET LOCAL TimeZone = 'Asia/Tokyo';\n{first}\n{}\n{zone}",
            second.unwrap()
        ),
    )
    .await;
    assert_eq!(
        db.rows("t WHERE id > 3").await,
        ["(7,x)", "(8,y)", "(9,Asia/Tokyo)"]
    );
}

#[tokio::test]
async fn a_script_checks_the_rows_that_it_finds_when_it_runs() {
    let db = Db::with(PLAIN).await;
    db.sql("CREATE TABLE incoming (id bigint, v text)").await;
    let writer = db.writer().await;
    let client = db.client().await;
    for (mode, rows, words) in [
        (
            Mode::sync(["id"]),
            "(1, 'x'), (1, 'y')",
            "the same key: (id) = (1), input row 1 and 2",
        ),
        (
            Mode::upsert(["id"]),
            "(NULL, 'x')",
            "has a NULL: (id) = (NULL), input row 1",
        ),
        (
            Mode::overwrite_where(col("id").eq(1)),
            "(5, 'x')",
            "does not satisfy",
        ),
        (Mode::merge(["id"]), "(1, 'x'), (1, 'y')", "match"),
        (Mode::merge(["id"]), "(1, 'a'), (1, 'a')", "match"),
    ] {
        db.sql("TRUNCATE incoming").await;
        let script = writer
            .script(&load(mode), db.source("SELECT * FROM incoming"))
            .await
            .unwrap();
        db.sql(&format!("INSERT INTO incoming VALUES {rows}")).await;
        let before = db.state().await;
        let error = client.batch_execute(&script).await.expect_err(&script);
        assert!(
            error.as_db_error().unwrap().message().contains(words),
            "{error:?}"
        );
        if !lacks_binaries() {
            assert!(psql(&db, &script).unwrap_err().contains(words));
        }
        assert_eq!(db.state().await, before);
    }
}

#[tokio::test]
async fn a_script_does_not_depend_on_the_rows_that_were_there_when_it_was_made() {
    let db = Db::new().await;
    let tables = "DROP TABLE IF EXISTS t, incoming; CREATE TABLE incoming (id bigint, v text, n int);
        CREATE TABLE t (LIKE incoming, UNIQUE (id, v)) PARTITION BY LIST (v);
        CREATE TABLE t_a PARTITION OF t FOR VALUES IN ('a'); CREATE TABLE t_b PARTITION OF t FOR VALUES IN ('b');
        CREATE TABLE t_c PARTITION OF t FOR VALUES IN ('c')";
    let rows =
        "TRUNCATE t, incoming; INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0), (4, 'b', 0);
        INSERT INTO incoming VALUES (2, 'b', 1), (3, 'b', 1), (5, 'c', 1)";
    let writer = db.writer().await;
    let query = "SELECT * FROM incoming";
    for mode in [
        Mode::overwrite(),
        Mode::recreate_partition().key(["v"]),
        Mode::recreate_partition().key(["v", "id"]),
        Mode::upsert(["id", "v"]),
        Mode::merge(["id"]),
        Mode::merge(["id", "v"]),
        Mode::sync(["id"]),
        Mode::sync(["id", "v"]),
        Mode::sync_where(["id"], col("id").gt(1)),
    ] {
        for earlier in ["", "INSERT INTO incoming VALUES (9, 'a', 9)"] {
            let load = load(mode.clone());
            db.sql(&format!("{tables}; {earlier}")).await;
            let script = writer.script(&load, db.source(query)).await.unwrap();
            db.sql(&format!("{rows}; {script}")).await;
            let scripted = db.rows("t").await;
            db.sql(rows).await;
            writer.write(&load, db.source(query)).await.unwrap();
            assert_eq!(scripted, db.rows("t").await, "{script}");
        }
    }

    // With no key, the partitions to replace are written into the script.
    db.sql(rows).await;
    let script = writer
        .script(&load(Mode::recreate_partition()), db.source(query))
        .await
        .unwrap();
    db.sql(&format!(
        "UPDATE incoming SET n = 2; {script}; DELETE FROM incoming WHERE v = 'c'"
    ))
    .await;
    let error = db.client().await.batch_execute(&script).await.unwrap_err();
    assert!(
        error
            .as_db_error()
            .unwrap()
            .message()
            .contains("other partition values"),
        "{error:?}"
    );
    assert_eq!(
        db.rows("t").await,
        ["(1,a,0)", "(2,b,2)", "(3,b,2)", "(5,c,2)"]
    );
}

#[tokio::test]
async fn a_script_refuses_what_it_cannot_honour() {
    let db = Db::new().await;
    let writer = db.writer().await;
    let append = || load(Mode::append());
    for (load, option) in [
        (append().dry_run(), "--dry-run"),
        (append().min_rows(1), "--min-rows"),
        (load(Mode::overwrite()).max_delete(1), "--max-delete"),
    ] {
        assert_error(
            writer.script(&load, db.source("id\n1")).await,
            ErrorKind::InvalidOptions,
            &[option],
        );
    }
    let many = Source::query("SELECT generate_series(0, $1::int) AS id", &[&100_000]);
    assert_error(
        writer.script(&append(), many).await,
        ErrorKind::InvalidOptions,
        &["100001"],
    );
}

#[tokio::test]
async fn a_scripts_warnings_stand_at_its_top() {
    let db = Db::with("CREATE TABLE t (id int)").await;
    let writer = db.writer().await;
    writer.migrate().await.unwrap();
    writer.subscribe("s", ["t"]).await.unwrap();
    let script = writer
        .script(&load(Mode::append()), db.source("id\n1"))
        .await
        .unwrap();
    assert!(
        script
            .lines()
            .nth(2)
            .unwrap()
            .starts_with("-- Warning: the subscribers of public.t"),
        "{script}"
    );
    db.sql(&script).await;
    assert_eq!(db.rows("t").await, ["(1)"]);
}
