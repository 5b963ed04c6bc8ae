//! What each mode leaves in the table, and what it reports.

use pgwright::{
    Action, Clause, ErrorKind, Load, Mode, NullKeys, OnDuplicate, PRIMARY_KEY, Predicate, Source,
    Status, Target, col,
};

use crate::harness::{Db, counts, load, t, written};

const ABC: &str = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')";

pub fn every_mode() -> Vec<Mode> {
    vec![
        Mode::append(),
        Mode::overwrite(),
        Mode::overwrite_where(Predicate::sql("v <> 'kept'")),
        Mode::recreate_partition().key(["v"]),
        Mode::upsert(["id"]),
        Mode::merge(["id"]),
        Mode::sync(["id"]),
    ]
}

#[tokio::test]
async fn each_mode_leaves_its_rows_and_counts_them() {
    let newer = "source.v > target.v";
    // The mode, its input, the table afterwards, and inserted, updated, deleted, unchanged,
    // skipped.
    let cases = [
        (Mode::append(), "4,d", "1a 2b 3c 4d", [1, 0, 0, 0, 0]),
        (Mode::overwrite(), "3,x 4,y", "3x 4y", [2, 0, 3, 0, 0]),
        (
            Mode::overwrite_where(col("id").eq(2)),
            "2,x",
            "1a 2x 3c",
            [1, 0, 1, 0, 0],
        ),
        (
            Mode::overwrite_where(col("id").ne(2)),
            "9,x",
            "2b 9x",
            [1, 0, 2, 0, 0],
        ),
        (
            Mode::overwrite_where(col("id").lt(2)),
            "0,x",
            "0x 2b 3c",
            [1, 0, 1, 0, 0],
        ),
        (
            Mode::overwrite_where(col("id").le(2)),
            "0,x",
            "0x 3c",
            [1, 0, 2, 0, 0],
        ),
        (
            Mode::overwrite_where(col("id").gt(2)),
            "9,x",
            "1a 2b 9x",
            [1, 0, 1, 0, 0],
        ),
        (
            Mode::overwrite_where(col("ID").ge(2).and(col("v").ne("o'x"))),
            "9,x",
            "1a 9x",
            [1, 0, 2, 0, 0],
        ),
        (
            Mode::overwrite_where(col("id").eq(1).or(col("v").is_null())),
            "1,x",
            "1x 2b 3c",
            [1, 0, 1, 0, 0],
        ),
        (
            Mode::overwrite_where(Predicate::sql("t.id = 3 -- the last")),
            "",
            "1a 2b",
            [0, 0, 1, 0, 0],
        ),
        (
            Mode::recreate_partition().key(["v"]),
            "7,b 8,b",
            "1a 3c 7b 8b",
            [2, 0, 1, 0, 0],
        ),
        (
            Mode::upsert(PRIMARY_KEY),
            "2,x 3,c 4,d 2,y",
            "1a 2y 3c 4d",
            [1, 1, 0, 1, 1],
        ),
        (
            Mode::upsert(["id"]).order_by("V desc"),
            "2,m 2,z 2,k",
            "1a 2z 3c",
            [0, 1, 0, 0, 2],
        ),
        (
            Mode::upsert(["id"]).update_if(newer),
            "1,z 2,a 4,a",
            "1z 2b 3c 4a",
            [1, 1, 0, 0, 1],
        ),
        (
            Mode::merge(["id"]),
            "2,x 3,c 4,d",
            "1a 2x 3c 4d",
            [1, 1, 0, 1, 0],
        ),
        (
            Mode::merge(["v"]),
            "4,d 5,d",
            "1a 2b 3c 4d 5d",
            [2, 0, 0, 0, 0],
        ),
        (
            Mode::merge(["id"]).on_duplicate(OnDuplicate::Last),
            "4,d 4,e",
            "1a 2b 3c 4e",
            [1, 0, 0, 0, 1],
        ),
        (
            Mode::merge(["id"])
                .update_if(newer)
                .insert_if("source.id > 4"),
            "1,z 2,a 4,a 5,a",
            "1z 2b 3c 5a",
            [1, 1, 0, 0, 2],
        ),
        (
            Mode::merge(["id"]).delete_if("source.v IS NULL"),
            "1, 2,x",
            "2x 3c",
            [0, 1, 1, 0, 0],
        ),
        (
            Mode::merge(["id"]).delete_missing_if("target.v > 'b'"),
            "1,a",
            "1a 2b",
            [0, 0, 1, 1, 0],
        ),
        (
            Mode::merge_on("target.v = lower(source.v)").delete_missing(),
            "7,A 8,D",
            "7A 8D",
            [1, 1, 2, 0, 0],
        ),
        (
            Mode::merge_on("target.id > source.id")
                .order_by("v")
                .delete_if("true"),
            "1,x 2,y",
            "1a",
            [0, 0, 2, 0, 1],
        ),
        (
            Mode::sync(["id"]),
            "2,b 3,x 4,d",
            "2b 3x 4d",
            [1, 1, 1, 1, 0],
        ),
        (Mode::sync(["v"]), "1,z 2,b", "1z 2b", [1, 0, 2, 1, 0]),
        (
            Mode::sync_where(["id"], col("id").ge(2)),
            "3,x 4,d",
            "1a 3x 4d",
            [1, 1, 1, 0, 0],
        ),
        (Mode::sync(["id"]), "", "", [0, 0, 3, 0, 0]),
    ];
    let db = Db::new().await;
    for (mode, input, after, expected) in cases {
        db.sql(&format!("DROP TABLE IF EXISTS t; {ABC}")).await;
        let report = db
            .write(
                &load(mode.clone()),
                &format!("id,v\n{}", input.replace(' ', "\n")),
            )
            .await;
        let rows = report.rows();
        let found = [
            rows.inserted(),
            rows.updated(),
            rows.deleted(),
            rows.unchanged(),
            rows.skipped(),
        ];
        let table = db
            .value("SELECT string_agg(id || v, ' ' ORDER BY id) FROM t")
            .await;
        assert_eq!((&*table, found), (after, expected), "{mode:?}");
        assert_eq!(
            (report.status(), rows.read()),
            (Status::Committed, input.split_whitespace().count() as u64)
        );
    }
}

#[tokio::test]
async fn bad_rows_and_options_are_refused() {
    use ErrorKind::*;
    let by = |sql: &str| Mode::overwrite_where(Predicate::sql(sql));
    let cases: [(Mode, &str, ErrorKind, &[&str]); 17] = [
        (
            by("id < 3"),
            "1,x\n77,y",
            OutsidePredicate,
            &["line 3", "77", "id < 3"],
        ),
        (by("v > 'a'"), "1,", OutsidePredicate, &["v = NULL"]),
        (by("id = 1) OR (true"), "1,a", InvalidOptions, &["--where"]),
        (by("id = 1; SELECT 1"), "1,a", InvalidOptions, &["--where"]),
        (by("SELECT true"), "1,a", InvalidOptions, &["--where"]),
        (by("nope = 1"), "1,a", InvalidOptions, &["--where", "nope"]),
        (by("id"), "1,a", InvalidOptions, &["--where", "boolean"]),
        (
            Mode::sync(["id"]),
            "8,a\n8,b",
            DuplicateKey,
            &["line 2", "line 3", "8", "--on-duplicate"],
        ),
        (
            Mode::merge(["id"]),
            "1,a\n1,a",
            DuplicateKey,
            &["line 2", "line 3"],
        ),
        (
            Mode::merge_on("target.id >= source.id"),
            "3,a\n2,a",
            DuplicateKey,
            &["match one row"],
        ),
        (
            Mode::upsert(["id"]).on_duplicate(OnDuplicate::Fail),
            "8,a\n8,b",
            DuplicateKey,
            &["8"],
        ),
        (
            Mode::merge(["v"]),
            "8,",
            NullKey,
            &["line 2", "v", "--null-keys"],
        ),
        (Mode::upsert(["v"]), "8,a", UnsupportedTarget, &["merge"]),
        (Mode::upsert(["nope"]), "8,a", InvalidOptions, &["nope"]),
        (
            Mode::upsert(["id"]).order_by("2 DESC"),
            "8,a",
            InvalidOptions,
            &["--order-by"],
        ),
        (
            Mode::recreate_partition(),
            "8,a",
            InvalidOptions,
            &["--key"],
        ),
        (Mode::append(), "8,a\n1,a", Constraint, &["t_pkey"]),
    ];
    let db = Db::with(ABC).await;
    for (mode, input, kind, words) in cases {
        db.refuses(&load(mode), &format!("id,v\n{input}\n"), kind, words)
            .await;
    }
}

#[tokio::test]
async fn a_failure_in_the_last_row_undoes_everything() {
    let db = Db::with(&format!(
        "{ABC}; ALTER TABLE t ADD CONSTRAINT no_bad CHECK (v <> 'bad')"
    ))
    .await;
    let rows = "SELECT i AS id, CASE i WHEN 2000 THEN 'bad' ELSE 'x' END AS v FROM generate_series(4, 2000) i";
    for mode in every_mode() {
        for target in [t(), t().truncate_table()] {
            db.refuses(
                &Load::new(target, mode.clone()),
                rows,
                ErrorKind::Constraint,
                &["no_bad"],
            )
            .await;
        }
    }
}

#[tokio::test]
async fn pre_load_flags_go_with_every_mode() {
    let db = Db::new().await;
    for mode in every_mode() {
        for target in [t().truncate_table(), t().recreate_table()] {
            db.sql(&format!(
                "DROP TABLE IF EXISTS t; {ABC}; UPDATE t SET v = 'kept'"
            ))
            .await;
            let report = db
                .write(&Load::new(target, mode.clone()), "id,v\n1,x\n7,y\n")
                .await;
            assert_eq!(
                (counts(&report), db.rows("t").await),
                ((2, 0, 3), vec!["(1,x)".into(), "(7,y)".into()])
            );
        }
    }
}

#[tokio::test]
async fn awkward_names_work_in_every_mode() {
    let db = Db::new().await;
    let table = r#""My Shop"."Order ""Items""""#;
    for mode in every_mode() {
        let target = Target::new(table)
            .unwrap()
            .recreate_table()
            .partition_by(["id"]);
        db.write(
            &Load::new(target, mode.clone()),
            "id,v,ID,select,\"a\"\"b\",source,target\n9,kept2,2,b,c,3,4\n",
        )
        .await;
        let report = db
            .write(
                &Load::new(Target::new(table).unwrap(), mode),
                "id,v,ID,select,\"a\"\"b\",source,target\n1,a,2,b,c,3,4\n",
            )
            .await;
        assert_eq!(report.table(), table);
        assert_eq!(
            db.rows(&format!("{table} WHERE id = 1")).await,
            ["(1,a,2,b,c,3,4)"]
        );
    }
}

#[tokio::test]
async fn rows_are_compared_as_stored_and_not_rewritten() {
    let db = Db::new().await;
    for mode in [
        Mode::upsert(["id"]),
        Mode::merge(["id"]),
        Mode::sync(["id"]),
    ] {
        db.sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, j json, f float8, n numeric)")
            .await;
        let load = load(mode);
        let rows = "id,j,f,n\n1,[],NaN,\n2,{},0,1.0\n";
        db.write(&load, rows).await;
        let versions = db.select("SELECT id, xmin FROM t").await;
        let report = db.write(&load, rows).await;
        assert_eq!(
            (counts(&report), report.rows().unchanged(), written(&report)),
            ((0, 0, 0), 2, vec![])
        );
        assert_eq!(db.select("SELECT id, xmin FROM t").await, versions);
        assert_eq!(
            counts(&db.write(&load, &rows.replace("1.0", "1.00")).await),
            (0, 1, 0)
        );
    }
}

#[tokio::test]
async fn null_keys_follow_the_rule_that_was_chosen() {
    let db = Db::new().await;
    for mode in [
        Mode::upsert(["a", "b"]),
        Mode::merge(["a", "b"]),
        Mode::sync(["a", "b"]),
    ] {
        db.sql("DROP TABLE IF EXISTS t").await;
        let matching = load(mode.null_keys(NullKeys::Match));
        db.write(&matching, "a,b,n\n1,,5\n1,x,5\n").await;
        assert_eq!(
            counts(&db.write(&matching, "a,b,n\n1,,6\n1,x,5\n").await),
            (0, 1, 0)
        );
    }
    let distinct = load(
        Mode::merge(["a", "b"])
            .null_keys(NullKeys::Distinct)
            .on_duplicate(OnDuplicate::Fail),
    );
    db.sql("DROP TABLE t; CREATE TABLE t (a int, b text, n int, UNIQUE (a, b)); INSERT INTO t VALUES (1, NULL, 0)").await;
    assert_eq!(
        counts(&db.write(&distinct, "a,b,n\n1,,7\n1,,8\n").await),
        (2, 0, 0)
    );
    let upsert = load(Mode::upsert(["a", "b"]).null_keys(NullKeys::Match));
    db.refuses(
        &upsert,
        "a,b,n\n1,,7\n",
        ErrorKind::UnsupportedTarget,
        &["NULLS NOT DISTINCT"],
    )
    .await;
}

#[tokio::test]
async fn clauses_apply_in_order_with_their_own_values() {
    let db = Db::with(
        "CREATE TABLE t (id int, n int, seen date); INSERT INTO t VALUES (1, 5), (2, 5), (3, 5), (5, 5)",
    )
    .await;
    let mode = Mode::merge(["id"])
        .when(Clause::matched(Action::Delete).only_if("target.n + source.n = 0"))
        .when(
            Clause::matched(Action::Update)
                .only_if("source.n >= 0")
                .set("n", "target.n + source.n"),
        )
        .when(Clause::matched(Action::Delete))
        .when(Clause::not_matched(Action::Insert).set("seen", "'2026-01-01'"))
        .when(Clause::not_matched_by_source(Action::Update).set("n", "0"));
    let report = db
        .write(
            &Load::new(t().allow_missing_columns(), mode),
            "id,n\n1,-5\n2,3\n4,1\n5,0\n",
        )
        .await;
    assert_eq!(
        db.rows("t").await,
        ["(2,8,)", "(3,0,)", "(4,1,2026-01-01)", "(5,5,)"]
    );
    assert_eq!((counts(&report), report.rows().unchanged()), ((1, 2, 1), 1));
}

#[tokio::test]
async fn conditions_read_excluded_columns_and_keys_pair_up() {
    let db = Db::with(ABC).await;
    let feed = Mode::merge(["id"])
        .delete_if("source.op = 'D'")
        .insert_if("source.op <> 'D'");
    db.write(
        &load(feed).exclude(["op"]),
        "id,v,op\n1,,D\n2,x,U\n4,d,I\n9,,D\n",
    )
    .await;
    db.write(
        &load(Mode::merge(PRIMARY_KEY).key_pair("id", "was")).exclude(["was"]),
        "id,v,was\n30,z,3\n",
    )
    .await;
    db.write(
        &load(Mode::upsert(["id"]).update_if("source.go")).exclude(["go"]),
        "id,v,go\n2,y,true\n4,y,false\n",
    )
    .await;
    assert_eq!(db.rows("t").await, ["(2,y)", "(30,z)", "(4,d)"]);
}

#[tokio::test]
async fn a_row_moves_between_partitions_as_one_update() {
    let db = Db::new().await;
    for mode in [Mode::merge(["id"]), Mode::sync(["id"])] {
        db.write(
            &Load::new(t().recreate_table().partition_by(["region"]), mode.clone()),
            "id,region\n1,eu\n2,au\n",
        )
        .await;
        let report = db.write(&load(mode), "id,region\n1,us\n2,au\n").await;
        assert_eq!(
            (counts(&report), written(&report)),
            ((0, 1, 0), vec!["region=eu".into(), "region=us+".into()])
        );
    }
}

#[tokio::test]
async fn a_query_sees_the_table_as_it_was_and_takes_parameters() {
    let db = Db::with(ABC).await;
    let query = Source::query(
        "SELECT id + $1 AS id, v FROM t WHERE v <> $2; -- done",
        &[&10, &"c"],
    );
    db.writer()
        .await
        .write(&load(Mode::overwrite()), query)
        .await
        .unwrap();
    db.write(
        &Load::new(t().recreate_table(), Mode::append()),
        "SELECT id + 10 AS id, v FROM t",
    )
    .await;
    assert_eq!(db.rows("t").await, ["(21,a)", "(22,b)"]);
    db.refuses(
        &load(Mode::overwrite()),
        "SELECT 1 / 0 AS id, 'x' AS v",
        ErrorKind::Database,
        &["division by zero"],
    )
    .await;
    db.refuses(
        &load(Mode::overwrite()),
        "SELECT 1; SELECT 2",
        ErrorKind::InvalidOptions,
        &["--query"],
    )
    .await;
}

#[tokio::test]
async fn a_reload_never_cascades() {
    let db = Db::with(&format!(
        "{ABC}; CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)"
    ))
    .await;
    let reloads = [
        load(Mode::overwrite()),
        load(Mode::recreate_partition().key(["id"])),
        Load::new(t().truncate_table(), Mode::append()),
    ];
    for reload in &reloads {
        db.refuses(
            reload,
            "id,v\n1,x\n",
            ErrorKind::UnsupportedTarget,
            &["child", "sync"],
        )
        .await;
    }
    db.sql("DROP TABLE child; CREATE TABLE child (id int REFERENCES t DEFERRABLE INITIALLY DEFERRED); INSERT INTO child VALUES (1)").await;
    for reload in &reloads {
        db.write(reload, "id,v\n1,x\n").await;
    }
    db.refuses(
        &reloads[0],
        "id,v\n2,x\n",
        ErrorKind::Constraint,
        &["child_id_fkey"],
    )
    .await;
    db.refuses(
        &reloads[0].clone().dry_run(),
        "id,v\n2,x\n",
        ErrorKind::Constraint,
        &["child_id_fkey"],
    )
    .await;
}

#[tokio::test]
async fn counts_are_the_servers_when_a_trigger_drops_rows() {
    let db = Db::with(
        "CREATE TABLE t (id int, k text) PARTITION BY LIST (k);
         CREATE FUNCTION pick() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN NEW.id > 0 THEN NEW END; END';
         CREATE TRIGGER pick BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pick()",
    )
    .await;
    let report = db.write(&load(Mode::append()), "id,k\n1,a\n0,b\n").await;
    assert_eq!(
        (counts(&report), written(&report)),
        ((1, 0, 0), vec!["k=a+".into()])
    );
    assert_eq!(
        counts(
            &db.write(&load(Mode::sync(["id"])), "id,k\n2,a\n0,a\n")
                .await
        ),
        (1, 0, 1)
    );
}

#[tokio::test]
async fn a_reload_never_cascades_through_inheritance() {
    let db = Db::with(
        "CREATE TABLE t (id int); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t); INSERT INTO heir VALUES (2);
         CREATE TABLE child (id int REFERENCES heir ON DELETE CASCADE); INSERT INTO child VALUES (2)",
    )
    .await;
    db.refuses(
        &load(Mode::overwrite()),
        "id\n1\n",
        ErrorKind::UnsupportedTarget,
        &["child"],
    )
    .await;
    db.sql("DROP TABLE child").await;
    db.refuses(
        &Load::new(t().recreate_table(), Mode::append()),
        "id\n1\n",
        ErrorKind::UnsupportedTarget,
        &["heir"],
    )
    .await;
}

#[tokio::test]
async fn an_excluded_column_with_no_values_takes_the_type_that_its_condition_needs() {
    let db = Db::with(ABC).await;
    let mode = Mode::merge(["id"])
        .delete_if("source.gone")
        .update_if("source.version > 1 AND source.op = 'U'");
    let feed = load(mode).exclude(["gone", "version", "op"]);
    assert_eq!(
        counts(&db.write(&feed, "id,v,gone,version,op\n").await),
        (0, 0, 0)
    );
    assert_eq!(
        counts(
            &db.write(&feed, "id,v,gone,version,op\n1,x,t,1,D\n2,x,f,2,U\n")
                .await
        ),
        (0, 1, 1)
    );
}

#[tokio::test]
async fn a_scoped_sync_checks_a_matched_row_with_the_values_that_it_keeps() {
    let db = Db::with(
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int DEFAULT 9); INSERT INTO t VALUES (2, 5, 4)",
    )
    .await;
    let sync = Load::new(
        t().allow_missing_columns(),
        Mode::sync_where(["id"], Predicate::sql("a > b")),
    );
    db.refuses(
        &sync,
        "id,a\n2,3\n",
        ErrorKind::OutsidePredicate,
        &["b = \"4\""],
    )
    .await;
    db.refuses(
        &sync,
        "id,a\n3,6\n",
        ErrorKind::OutsidePredicate,
        &["b = \"9\""],
    )
    .await;
    assert_eq!(
        counts(&db.write(&sync, "id,a\n2,6\n3,10\n").await),
        (1, 1, 0)
    );
}

#[tokio::test]
async fn keys_use_their_types_own_equality_wherever_it_lives() {
    let db = Db::with("CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE TABLE t (k ext.citext, v int) PARTITION BY LIST (k)").await;
    db.write(&load(Mode::append()), "k,v\nA,0\n").await;
    assert_eq!(
        counts(&db.write(&load(Mode::sync(["k"])), "k,v\na,1\n").await),
        (0, 1, 0)
    );
    assert_eq!(
        counts(&db.write(&load(Mode::merge(["k"])), "k,v\nA,2\n").await),
        (0, 1, 0)
    );
    assert_eq!(
        counts(
            &db.write(&load(Mode::recreate_partition()), "k,v\na,3\n")
                .await
        ),
        (1, 0, 1)
    );
}

#[tokio::test]
async fn an_index_that_ignores_case_is_no_key_for_a_column_that_does_not() {
    let table = "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE t (name text, n int); CREATE UNIQUE INDEX ON t (name COLLATE loose)";
    let db = Db::with(table).await;
    let rows = "name,n\na,1\nA,2\n";
    db.refuses(
        &load(Mode::upsert(["name"])),
        rows,
        ErrorKind::UnsupportedTarget,
        &["--key-index"],
    )
    .await;
    db.refuses(
        &load(Mode::merge(["name"])),
        rows,
        ErrorKind::Constraint,
        &["t_name_idx"],
    )
    .await;
}

#[tokio::test]
async fn an_empty_key_is_not_taken_for_the_primary_key() {
    let db = Db::with("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)").await;
    db.refuses(
        &load(Mode::sync(Vec::<String>::new())),
        "id\n2\n",
        ErrorKind::InvalidOptions,
        &["PRIMARY_KEY"],
    )
    .await;
    assert_eq!(
        counts(
            &db.write(&load(Mode::sync(pgwright::PRIMARY_KEY)), "id\n2\n")
                .await
        ),
        (1, 0, 1)
    );
}
