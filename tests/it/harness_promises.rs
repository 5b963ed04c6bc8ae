//! The harness's own promises.

use crate::harness::{Db, PrivateServer, connect, lacks_binaries, server, unique_name};

#[tokio::test]
async fn drops_a_database_after_a_panic() {
    let failed = tokio::spawn(async {
        let db = Db::new().await;
        db.sql(
            "CREATE TABLE t (n int, v text); INSERT INTO t VALUES (2, NULL), (1, 'a'), (3, 'c')",
        )
        .await;
        assert_eq!(db.rows("t WHERE n < 3").await, ["(1,a)", "(2,)"]);
        std::panic::panic_any(db.value("SELECT current_database()").await);
    });
    let name = failed
        .await
        .unwrap_err()
        .into_panic()
        .downcast::<String>()
        .unwrap();
    assert!(name.starts_with("pgwright_test_"), "{name}");
    let db = Db::new().await;
    assert_eq!(
        db.value(&format!(
            "SELECT count(*) FROM pg_database WHERE datname = '{name}'"
        ))
        .await,
        "0"
    );
}

#[tokio::test]
async fn sweeps_the_databases_of_dead_runs_only() {
    let db = Db::new().await;
    let live = unique_name();
    let dead = unique_name();
    db.sql(&format!("SET application_name = {live}")).await;
    for run in [&live, &dead] {
        db.sql(&format!("CREATE DATABASE {run}_0 TEMPLATE template0"))
            .await;
    }
    server::sweep(&db.client().await).await;
    let left = db
        .select(&format!(
            "SELECT datname FROM pg_database WHERE datname ~ '{live}|{dead}'"
        ))
        .await;
    db.sql(&format!("DROP DATABASE {live}_0")).await;
    assert_eq!(left, [format!("({live}_0)")]);
}

#[tokio::test]
async fn a_private_server_comes_back_from_a_crash_with_new_settings() {
    if lacks_binaries() {
        return;
    }
    let mut server = PrivateServer::start(&[]).unwrap();
    connect(&server.url())
        .await
        .batch_execute("CREATE TABLE t AS SELECT 'kept' AS v")
        .await
        .unwrap();
    server.crash().unwrap();

    server.put("note", "readable").unwrap();
    let port = server.restart_on_tcp(&["work_mem=7MB"]).unwrap();
    let client = connect(&format!("postgres://postgres@127.0.0.1:{port}/postgres")).await;
    let row = client
        .query_one(
            "SELECT v, pg_read_file('note'), current_setting('work_mem') FROM t",
            &[],
        )
        .await;
    let row = row.unwrap();
    assert_eq!(
        [0, 1, 2].map(|column| row.get::<_, &str>(column)),
        ["kept", "readable", "7MB"]
    );
    connect(&server.url()).await;
}
