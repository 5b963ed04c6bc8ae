//! The keyed writes of a service: insert-new, delete, limited updates, named indexes and sparse rows.

use std::time::Duration;

use pgwright::{
    Action, Clause, ErrorKind, Load, Maybe, Method, Mode, OnDuplicate, PRIMARY_KEY, Report, Source,
    col, record,
};

use crate::harness::{Db, assert_error, counts, load, t};

const TWO: &str = "CREATE TABLE t (id int PRIMARY KEY, v text, n int DEFAULT 9);
    INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)";

/// Inserted, updated, deleted, unchanged and skipped.
fn all_counts(report: &Report) -> [u64; 5] {
    let rows = report.rows();
    [
        rows.inserted(),
        rows.updated(),
        rows.deleted(),
        rows.unchanged(),
        rows.skipped(),
    ]
}

async fn contents(db: &Db) -> String {
    db.rows("t").await.join(" ")
}

fn impatient(mode: Mode) -> Load {
    load(mode).lock_timeout(Duration::from_secs(2))
}

#[tokio::test]
async fn each_setting_leaves_its_rows_and_counts_them() {
    let db = Db::with(TWO).await;
    let writer = db.writer().await;
    let reset = "DELETE FROM t; INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)";
    let add = |mode: Mode| mode.update_set("n", "target.n + source.n");
    let mut cases = vec![
        (
            Mode::insert_new(PRIMARY_KEY),
            "1,x,0 3,c,3 3,d,4",
            "(1,a,1) (2,b,2) (3,c,3)",
            [1, 0, 0, 0, 2],
        ),
        (
            Mode::insert_new(["id"]).on_duplicate(OnDuplicate::Last),
            "3,c,3 3,d,4",
            "(1,a,1) (2,b,2) (3,d,4)",
            [1, 0, 0, 0, 1],
        ),
        (
            Mode::delete(PRIMARY_KEY),
            "1,x,0 1,y,0 7,z,0",
            "(2,b,2)",
            [0, 0, 1, 0, 2],
        ),
    ];
    for mode in [
        Mode::upsert(["id"]),
        Mode::merge(["id"]),
        Mode::sync(["id"]),
    ] {
        let limited = "(1,x,1) (2,b,2) (3,c,5)";
        cases.extend([
            (
                mode.clone().update_only(["V"]),
                "1,x,5 2,b,5 3,c,5",
                limited,
                [1, 1, 0, 1, 0],
            ),
            (
                mode.clone().no_update(["n"]),
                "1,x,5 2,b,5 3,c,5",
                limited,
                [1, 1, 0, 1, 0],
            ),
            (
                add(mode.clone()),
                "1,x,5 2,b,0 3,c,5",
                "(1,x,6) (2,b,2) (3,c,5)",
                [1, 1, 0, 1, 0],
            ),
            (
                add(mode.clone())
                    .update_only(["n"])
                    .on_duplicate(OnDuplicate::Last),
                "1,x,5 1,y,7 2,b,0",
                "(1,a,8) (2,b,2)",
                [0, 1, 0, 1, 1],
            ),
            (
                mode.newer_by("n"),
                "1,x,5 1,y,3 1,z, 2,same,2",
                "(1,x,5) (2,b,2)",
                [0, 1, 0, 0, 3],
            ),
        ]);
    }
    for (mode, input, expected, expected_counts) in cases {
        let load = load(mode);
        let input = format!("id,v,n\n{}\n", input.replace(' ', "\n"));
        // The second write repeats the first, and so has its rows bound.
        for _ in 0..2 {
            db.sql(reset).await;
            let report = writer.write(&load, db.source(&input)).await.unwrap();
            assert_eq!(contents(&db).await, expected, "{load:?}");
            assert_eq!(all_counts(&report), expected_counts, "{load:?}");
        }
    }
}

#[tokio::test]
async fn insert_new_waits_for_no_row_and_wastes_no_identity() {
    let db = Db::with(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, k text UNIQUE, n int);
         INSERT INTO t (k, n) VALUES ('a', 1)",
    )
    .await;
    let other = db.client().await;
    other
        .batch_execute("BEGIN; UPDATE t SET n = 2")
        .await
        .unwrap();
    db.write(&impatient(Mode::insert_new(["k"])), "k,n\na,0\nb,0\nb,1\n")
        .await;
    other.batch_execute("COMMIT").await.unwrap();
    assert_eq!(contents(&db).await, "(1,a,2) (2,b,0)");
}

#[tokio::test]
async fn insert_new_takes_a_deferrable_key() {
    let db = Db::with(&TWO.replace("PRIMARY KEY", "PRIMARY KEY DEFERRABLE")).await;
    let report = db
        .write(
            &load(Mode::insert_new(["id"])),
            "id,v,n\n1,x,0\n3,c,3\n3,d,4\n",
        )
        .await;
    assert_eq!(all_counts(&report), [1, 0, 0, 0, 2]);
    assert_eq!(contents(&db).await, "(1,a,1) (2,b,2) (3,c,3)");
}

#[tokio::test]
async fn delete_needs_only_keys_and_creates_nothing() {
    let db = Db::new().await;
    let delete = load(Mode::delete(["k", "id"]));
    db.refuses(
        &delete,
        "k,id\n1,1\n",
        ErrorKind::UnsupportedTarget,
        &["creates nothing"],
    )
    .await;

    let fill = Load::new(
        t().partition_by(["k"]).columns("v text NOT NULL"),
        Mode::append(),
    );
    db.write(&fill, "k,id,v\n1,1,a\n1,1,b\n1,2,c\n").await;
    let keys = "k,id\n1,1\n8,1\n";
    db.refuses(
        &delete.clone().max_delete_percent(50.0),
        keys,
        ErrorKind::Guard,
        &["2 of the 3"],
    )
    .await;
    assert_eq!(counts(&db.write(&delete, keys).await), (0, 0, 2));
    assert_eq!(contents(&db).await, "(1,2,c)");
    assert_eq!(db.leaves("t").await, 1);
}

#[tokio::test]
async fn counters_and_deletes_share_the_table() {
    let db = Db::with(TWO).await;
    let add = impatient(Mode::upsert(["id"]).update_set("n", "target.n + source.n"));
    let writer = db.writer().await;
    let mut batch = writer.batch().await.unwrap();
    batch
        .write(&add, db.source("id,v,n\n3,c,3\n"))
        .await
        .unwrap();
    db.write(&add, "id,v,n\n1,a,10\n").await;
    db.write(&impatient(Mode::delete(["id"])), "id\n2\n").await;
    batch.commit().await.unwrap();
    assert_eq!(contents(&db).await, "(1,a,11) (3,c,3)");

    let twice = "id,v,n\n1,a,1\n1,a,1\n";
    db.refuses(&add, twice, ErrorKind::DuplicateKey, &["--update-set"])
        .await;
    let error = db.try_write(&add, twice).await.unwrap_err();
    assert_eq!((error.line(), error.row()), (Some(3), Some(2)));
}

#[tokio::test]
async fn a_value_may_read_columns_that_only_one_side_has() {
    let db = Db::with(TWO).await;
    let upsert = |sql| {
        Load::new(
            t().allow_missing(["n"]),
            Mode::upsert(["id"]).update_set("n", sql),
        )
    };
    db.write(&upsert("n + 10"), "id,v\n1,a\n").await;
    db.write(
        &upsert("target.n * source.by").exclude(["by"]),
        "id,v,by\n2,b,3\n",
    )
    .await;
    assert_eq!(contents(&db).await, "(1,a,11) (2,b,6)");
    db.refuses(
        &upsert("n + 10"),
        "id,v\n1,a\n1,a\n",
        ErrorKind::DuplicateKey,
        &[],
    )
    .await;
    db.refuses(
        &upsert("1"),
        "id\n1\n",
        ErrorKind::SchemaMismatch,
        &["lacks \"v\""],
    )
    .await;
}

#[tokio::test]
async fn rows_match_as_a_named_index_has_them() {
    let db = Db::with(
        "CREATE TABLE t (email text, v text, gone bool DEFAULT false);
         CREATE UNIQUE INDEX live ON t (lower(email)) WHERE NOT gone;
         INSERT INTO t VALUES ('a', 'old', true), ('A', 'live', false)",
    )
    .await;
    let by_index = |mode: Mode| Load::new(t().allow_missing(["gone"]), mode.key_index("live"));
    let upsert = by_index(Mode::upsert(PRIMARY_KEY));
    let rows = "email,v,gone\na,1,false\nb,2,false\nB,3,false\nb,4,true\nb,5,true\n";
    db.refuses(
        &load(Mode::upsert(["email"])),
        rows,
        ErrorKind::UnsupportedTarget,
        &["--key-index", "live"],
    )
    .await;
    db.refuses(
        &upsert.clone().sparse(),
        rows,
        ErrorKind::UnsupportedTarget,
        &["sparse"],
    )
    .await;

    assert_eq!(all_counts(&db.write(&upsert, rows).await), [3, 1, 0, 0, 1]);
    let insert = by_index(Mode::insert_new(PRIMARY_KEY));
    let report = db.write(&insert, "email,v\nA,6\nc,7\nC,8\n").await;
    assert_eq!(all_counts(&report), [1, 0, 0, 0, 2]);
    let values = "SELECT string_agg(email || v, ' ' ORDER BY v) FROM t";
    assert_eq!(db.value(values).await, "a1 B3 b4 b5 c7 aold");

    let strict = by_index(Mode::upsert(PRIMARY_KEY).on_duplicate(OnDuplicate::Fail));
    db.refuses(
        &strict,
        "email,v\nx,1\nX,2\n",
        ErrorKind::DuplicateKey,
        &["lower(email)"],
    )
    .await;
}

#[derive(Clone, Default)]
struct Patch {
    id: Maybe<i32>,
    k: Maybe<i32>,
    v: Maybe<String>,
    note: Maybe<Option<String>>,
}
record!(Patch { id, k, v, note });

#[tokio::test]
async fn unset_fields_take_defaults_and_are_left_alone() {
    let db = Db::with(
        "CREATE DOMAIN word AS text NOT NULL DEFAULT 'new';
         CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY, k int NOT NULL DEFAULT 7, v word,
             note text DEFAULT 'none') PARTITION BY LIST (k)",
    )
    .await;
    let writer = db.writer().await;
    let append = load(Mode::append()).sparse();
    for _ in 0..2 {
        let report = writer.write(&append, &[Patch::default()]).await.unwrap();
        assert_eq!(report.methods()[0].method(), Method::Dml);
    }
    assert_eq!(contents(&db).await, "(1,7,new,none) (2,7,new,none)");

    let of = |id| Patch {
        id: Maybe::Set(id),
        ..Patch::default()
    };
    let patches = [
        Patch {
            k: Maybe::Set(8),
            ..of(1)
        },
        Patch {
            note: Maybe::Set(None),
            ..of(2)
        },
        Patch {
            v: Maybe::Set("c".to_owned()),
            ..of(3)
        },
    ];
    let merge = load(Mode::merge(["id"])).sparse();
    for expected in [[1, 2, 0, 0, 0], [0, 0, 0, 3, 0]] {
        let report = writer.write(&merge, &patches).await.unwrap();
        assert_eq!(all_counts(&report), expected);
        assert_eq!(
            contents(&db).await,
            "(1,8,new,none) (2,7,new,) (3,7,c,none)"
        );
    }

    // The matched row keeps its 8, where a new one would get 7.
    let sync = load(Mode::sync_where(["id"], col("k").eq(8))).sparse();
    let report = writer.write(&sync, &[of(1)]).await.unwrap();
    assert_eq!(all_counts(&report), [0, 0, 0, 1, 0]);
    let error = writer.write(&sync, &[of(4)]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutsidePredicate);
}

#[tokio::test]
async fn a_patch_needs_no_value_for_a_not_null_column() {
    let db = Db::with(
        "CREATE TABLE t (id int PRIMARY KEY, k int NOT NULL, v text NOT NULL, note text);
         INSERT INTO t VALUES (1, 1, 'a', 'kept')",
    )
    .await;
    let writer = db.writer().await;
    let upsert = load(Mode::upsert(PRIMARY_KEY).update_set("k", "target.k + source.k")).sparse();
    let blank = Patch {
        id: Maybe::Set(1),
        ..Patch::default()
    };
    let patches = [
        (
            Patch {
                v: Maybe::Set("b".to_owned()),
                ..blank.clone()
            },
            "(1,1,b,kept)",
        ),
        (
            Patch {
                k: Maybe::Set(4),
                ..blank.clone()
            },
            "(1,5,b,kept)",
        ),
        (
            Patch {
                note: Maybe::Set(None),
                ..blank
            },
            "(1,5,b,)",
        ),
    ];
    for (patch, expected) in patches {
        writer.write(&upsert, &[patch]).await.unwrap();
        assert_eq!(contents(&db).await, expected);
    }
}

#[tokio::test]
async fn lacking_keys_are_pointed_out_only_where_they_matter() {
    let db = Db::with(TWO).await;
    let writer = db.writer().await;
    let lenient = |mode| Load::new(t().allow_missing_columns(), mode).dry_run();
    let lacks_v = "{\"id\": 3, \"v\": \"c\", \"n\": 1}\n{\"id\": 4, \"n\": 1}\n";
    let lacks_n = "{\"id\": 3, \"v\": \"c\", \"n\": 1}\n{\"id\": 4, \"v\": \"d\"}\n";
    let cases = [
        (lenient(Mode::append()), lacks_n, true),
        (lenient(Mode::append()), lacks_v, false),
        (
            lenient(Mode::upsert(["id"])),
            &lacks_v.replace('4', "1"),
            true,
        ),
        (lenient(Mode::append()).sparse(), lacks_n, false),
        (load(Mode::append()).dry_run(), lacks_n, false),
    ];
    for (load, rows, warns) in cases {
        let source = Source::file(db.file("rows.jsonl", rows));
        let report = writer.write(&load, source).await.unwrap();
        assert_eq!(
            report.warnings().concat().contains("--sparse"),
            warns,
            "{load:?}"
        );
    }
}

#[tokio::test]
async fn settings_that_cannot_hold_are_refused() {
    let db = Db::with(TWO).await;
    let upsert = || Mode::upsert(["id"]);
    let keep = Clause::matched(Action::Nothing);
    let cases = [
        (
            load(Mode::insert_new(["id"]).newer_by("n")),
            "only to upsert, merge and sync",
        ),
        (
            load(Mode::merge(["id"]).key_index("t_pkey")),
            "only to insert-new and upsert",
        ),
        (
            load(Mode::merge(["id"]).when(keep).no_update(["n"])),
            "contradict",
        ),
        (
            load(upsert().update_only(["v"]).no_update(["n"])),
            "contradict",
        ),
        (
            load(upsert().no_update(["n"]).update_set("n", "1")),
            "both name",
        ),
        (load(upsert().update_only(["nope"])), "nope"),
        (load(upsert().update_set("n", "nope")), "--update-set"),
        (load(upsert().newer_by("nope")), "--newer-by"),
        (load(upsert().key_index("nope")), "t_pkey"),
        (
            load(Mode::upsert(["v"]).key_index("t_pkey")),
            "other columns",
        ),
        (load(Mode::delete(["id"])).sparse(), "does not apply"),
        (
            Load::new(t().truncate_table(), Mode::delete(["id"])),
            "does not apply",
        ),
        (
            Load::new(t().allow_missing(["nope"]), upsert()),
            "--allow-missing",
        ),
    ];
    let writer = db.writer().await;
    for (load, words) in cases {
        let result = writer.write(&load, db.source("id,v,n\n1,x,5\n")).await;
        assert_error(result, ErrorKind::InvalidOptions, &[words]);
    }
    assert_eq!(contents(&db).await, "(1,a,1) (2,b,2)");
}

#[tokio::test]
async fn a_sparse_row_is_left_alone_by_what_it_lacks_and_needs_its_key() {
    let db = Db::with("CREATE TABLE t (id int DEFAULT 1 PRIMARY KEY, n int, a int); INSERT INTO t VALUES (1, 10), (2, 10)").await;
    let writer = db.writer().await;
    let rows = |json: &str| pgwright::Source::file(db.file("rows.json", json));
    let add = load(Mode::upsert(["id"]).update_set("n", "target.n + source.a")).sparse();
    writer
        .write(&add, rows(r#"[{"id": 1, "n": 5}, {"id": 2, "a": 3}]"#))
        .await
        .unwrap();
    assert_eq!(db.rows("t").await, ["(1,10,)", "(2,13,3)"]);

    let groups = load(Mode::recreate_partition().key(["id"])).sparse();
    let refused = writer
        .write(&groups, rows(r#"[{"id": 2}, {"n": 1}]"#))
        .await;
    assert_eq!(
        crate::harness::assert_error(refused, ErrorKind::NullKey, &["lacks"]).row(),
        Some(2)
    );
}

#[tokio::test]
async fn the_version_is_stored_whatever_else_is() {
    let db = Db::with(
        "CREATE TABLE t (id int PRIMARY KEY, s text, v int); INSERT INTO t VALUES (1, 'a', 1)",
    )
    .await;
    let newest = || Mode::upsert(["id"]).newer_by("v");
    for row in ["1,five,5", "1,three,3"] {
        db.write(
            &load(newest().update_only(["s"])),
            &format!("id,s,v\n{row}\n"),
        )
        .await;
    }
    assert_eq!(db.rows("t").await, ["(1,five,5)"]);
    let kept = load(newest().no_update(["v"]));
    db.refuses(
        &kept,
        "id,s,v\n1,x,9\n",
        ErrorKind::InvalidOptions,
        &["--newer-by"],
    )
    .await;
}
