//! `LocalServer`, on the installed binaries.
#![cfg(feature = "local")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use pgwright::{ErrorKind, LocalServer};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::harness::postgres::{RunDir, Status, wait_for};
use crate::harness::{Db, connect, temp_dir};

async fn sql(server: &LocalServer, statements: &str) {
    connect(server.url()).await.batch_execute(statements).await.unwrap();
}

async fn value(server: &LocalServer, query: &str) -> String {
    connect(server.url()).await.query_one(query, &[]).await.unwrap().get(0)
}

/// The pid and the run directory of the folder's server.
fn running(folder: &Path) -> (Pid, RunDir) {
    let status = Status::read(&folder.join("data")).expect("a running server");
    (Pid::from_raw(status.pid).unwrap(), status.run.unwrap())
}

fn alive(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

fn until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || Ok(condition().then_some(()))).unwrap();
}

#[tokio::test]
async fn keeps_its_data_until_the_folder_is_deleted() {
    let parent = temp_dir();
    fs::set_permissions(parent.path(), fs::Permissions::from_mode(0o700)).unwrap();
    let folder = parent.path().join("it's a \"long\" $path, ".repeat(9)).join(".pgwright");

    let server = LocalServer::start(&folder).unwrap();
    sql(&server, "CREATE TABLE t AS SELECT 'kept' AS v").await;
    assert_eq!(value(&server, "SHOW fsync").await, "on");
    assert_eq!(value(&server, "SHOW listen_addresses").await, "");
    let (pid, run) = running(&folder);
    assert_eq!(fs::metadata(run.path()).unwrap().permissions().mode() & 0o777, 0o700);
    drop(server);
    assert!(!alive(pid) && !run.exists());
    assert_eq!(fs::read_to_string(folder.join("FORMAT")).unwrap(), "pgwright local database, format 1\n");
    assert_eq!(fs::read_to_string(folder.join(".gitignore")).unwrap(), "*\n");

    let old = LocalServer::start(&folder).unwrap();
    assert_eq!(value(&old, "SELECT v FROM t").await, "kept");

    // Even while it is in use.
    let (pid, _) = running(&folder);
    fs::remove_dir_all(&folder).unwrap();
    let new = LocalServer::start(&folder).unwrap();
    drop(old);
    assert!(!alive(pid));
    assert_eq!(value(&new, "SELECT (to_regclass('t') IS NULL)::text").await, "true");
}

#[tokio::test]
async fn racing_first_starts_share_one_server_and_the_last_out_stops_it() {
    let folder = temp_dir();
    let mut servers = std::thread::scope(|scope| {
        let starts = [(); 4].map(|()| scope.spawn(|| LocalServer::start(&folder).unwrap()));
        Vec::from(starts.map(|start| start.join().unwrap()))
    });
    assert!(servers.iter().all(|server| server.url() == servers[0].url()));
    let (pid, _) = running(folder.path());
    while let Some(server) = servers.pop() {
        assert_eq!(value(&server, "SELECT 'up'").await, "up");
    }
    assert!(!alive(pid));
}

#[tokio::test]
async fn recovers_from_a_crash_that_leaves_a_stale_lock() {
    let folder = temp_dir();
    let crashed = LocalServer::start(&folder).unwrap();
    sql(&crashed, "CREATE TABLE t AS SELECT 'committed' AS v").await;
    let (pid, run) = running(folder.path());
    kill_process(pid, Signal::KILL).unwrap();
    until("the server to die", || !run.exists());

    // As after a reboot, the pid in the lock now names some other live process.
    let other_folder = temp_dir();
    let other = LocalServer::start(&other_folder).unwrap();
    let lock = folder.path().join("data").join(Status::FILE);
    let stale = fs::read_to_string(&lock).unwrap();
    let other_pid = running(other_folder.path()).0.as_raw_nonzero();
    fs::write(&lock, format!("{other_pid}\n{}", stale.split_once('\n').unwrap().1)).unwrap();

    let server = LocalServer::start(&folder).unwrap();
    drop(crashed);
    assert_eq!(value(&server, "SELECT v FROM t").await, "committed");
    assert_eq!(value(&other, "SELECT 'up'").await, "up");
}

#[tokio::test]
async fn recovers_from_an_interrupted_initdb() {
    let folder = temp_dir();
    fs::write(folder.path().join("FORMAT"), "pgwright local database, format 1\n").unwrap();
    fs::create_dir_all(folder.path().join("data.new/base")).unwrap();
    fs::write(folder.path().join("data.new/PG_VERSION"), "15\n").unwrap();
    let server = LocalServer::start(&folder).unwrap();
    assert_eq!(value(&server, "SELECT 'up'").await, "up");
    assert!(!folder.path().join("data.new").exists());
}

#[test]
fn refuses_a_folder_that_it_cannot_serve() {
    let marker = ("FORMAT", "pgwright local database, format 1\n");
    let cases: [(&[(&str, &str)], &str); 4] = [
        (&[("notes.txt", "mine")], "holds other files"),
        (&[("FORMAT", "pgwright local database, format 2\n")], "Upgrade pgwright"),
        (&[marker, ("data/PG_VERSION", "99\n")], "needs Postgres 99"),
        (&[marker, ("data/PG_VERSION", "")], "PG_VERSION"),
    ];
    for (files, words) in cases {
        let folder = temp_dir();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let error = LocalServer::start(&folder).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Connection);
        assert!(error.to_string().contains(words), "{error}");
        for (name, text) in files {
            assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), *text);
        }
    }
}

#[tokio::test]
async fn the_harness_drops_a_database_after_a_panic() {
    let failed = tokio::spawn(async {
        let db = Db::new().await;
        db.sql("CREATE TABLE t (n int, v text); INSERT INTO t VALUES (2, NULL), (1, 'a'), (3, 'c')").await;
        assert_eq!(db.rows("t WHERE n < 3").await, ["(1,a)", "(2,)"]);
        std::panic::panic_any(db.value("SELECT current_database()").await);
    });
    let name = failed.await.unwrap_err().into_panic().downcast::<String>().unwrap();
    assert!(name.starts_with("pgwright_test_"), "{name}");
    let db = Db::new().await;
    assert_eq!(db.value(&format!("SELECT count(*) FROM pg_database WHERE datname = '{name}'")).await, "0");
}
