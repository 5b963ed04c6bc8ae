//! `LocalServer`, on the installed binaries.
#![cfg(feature = "local")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use pgwright::{ErrorKind, LocalServer};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::harness::postgres::{Binaries, RunDir, Status, wait_for};
use crate::harness::{connect, lacks_binaries, temp_dir};

async fn sql(server: &LocalServer, statements: &str) {
    connect(server.url())
        .await
        .batch_execute(statements)
        .await
        .unwrap();
}

async fn value(server: &LocalServer, query: &str) -> String {
    connect(server.url())
        .await
        .query_one(query, &[])
        .await
        .unwrap()
        .get(0)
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
    if lacks_binaries() {
        return;
    }
    let parent = temp_dir();
    fs::set_permissions(parent.path(), fs::Permissions::from_mode(0o700)).unwrap();
    let folder = parent
        .path()
        .join("it's a \"long\" $path, ".repeat(9))
        .join(".pgwright");

    let server = LocalServer::start(&folder).unwrap();
    sql(&server, "CREATE TABLE t AS SELECT 'kept' AS v").await;
    assert_eq!(value(&server, "SHOW fsync").await, "on");
    assert_eq!(value(&server, "SHOW listen_addresses").await, "");
    let (pid, run) = running(&folder);
    assert_eq!(
        fs::metadata(run.path()).unwrap().permissions().mode() & 0o777,
        0o700
    );
    drop(server);
    assert!(!alive(pid) && !run.exists());
    assert_eq!(
        fs::read_to_string(folder.join("FORMAT")).unwrap(),
        "pgwright local database, format 1\n"
    );
    assert_eq!(
        fs::read_to_string(folder.join(".gitignore")).unwrap(),
        "*\n"
    );

    let old = LocalServer::start(&folder).unwrap();
    assert_eq!(value(&old, "SELECT v FROM t").await, "kept");

    // Even while it is in use.
    let (pid, _) = running(&folder);
    fs::remove_dir_all(&folder).unwrap();
    let new = LocalServer::start(&folder).unwrap();
    drop(old);
    assert!(!alive(pid));
    assert_eq!(
        value(&new, "SELECT (to_regclass('t') IS NULL)::text").await,
        "true"
    );
}

#[tokio::test]
async fn racing_first_starts_share_one_server_and_the_last_out_stops_it() {
    if lacks_binaries() {
        return;
    }
    let folder = temp_dir();
    let mut servers = std::thread::scope(|scope| {
        let starts = [(); 4].map(|()| scope.spawn(|| LocalServer::start(&folder).unwrap()));
        Vec::from(starts.map(|start| start.join().unwrap()))
    });
    assert!(
        servers
            .iter()
            .all(|server| server.url() == servers[0].url())
    );
    let (pid, _) = running(folder.path());
    while let Some(server) = servers.pop() {
        assert_eq!(value(&server, "SELECT 'up'").await, "up");
    }
    assert!(!alive(pid));
}

#[tokio::test]
async fn recovers_from_a_crash_that_leaves_a_stale_lock() {
    if lacks_binaries() {
        return;
    }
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
    fs::write(
        &lock,
        format!("{other_pid}\n{}", stale.split_once('\n').unwrap().1),
    )
    .unwrap();

    let server = LocalServer::start(&folder).unwrap();
    drop(crashed);
    assert_eq!(value(&server, "SELECT v FROM t").await, "committed");
    assert_eq!(value(&other, "SELECT 'up'").await, "up");
}

#[tokio::test]
async fn recovers_from_an_interrupted_initdb() {
    if lacks_binaries() {
        return;
    }
    let folder = temp_dir();
    fs::write(
        folder.path().join("FORMAT"),
        "pgwright local database, format 1\n",
    )
    .unwrap();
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
        (
            &[("FORMAT", "pgwright local database, format 2\n")],
            "Upgrade pgwright",
        ),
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

/// Another process that has called `LocalServer::start`: the calling test, run again.
struct OtherProcess {
    child: Child,
    /// The URL or the error.
    answer: String,
}

impl OtherProcess {
    const FOLDER: &str = "PGWRIGHT_TEST_CHILD_FOLDER";

    /// In the other process, holds the server until standard input ends, and exits.
    fn take_over_if_child() {
        let Some(folder) = std::env::var_os(Self::FOLDER) else {
            return;
        };
        let server = LocalServer::start(folder);
        eprintln!(
            "{}",
            server
                .as_ref()
                .map_or_else(ToString::to_string, |server| server.url().to_owned())
        );
        std::io::stdin().lines().for_each(drop);
        drop(server);
        std::process::exit(0);
    }

    fn start(test: &str, folder: &Path, variables: &[(&str, &Path)]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", &format!("local::{test}")]);
        command
            .env(Self::FOLDER, folder)
            .envs(variables.iter().copied());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answer = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self { child, answer }
    }

    fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }

    fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[tokio::test]
async fn processes_share_a_server_that_ends_with_the_last_even_if_killed() {
    OtherProcess::take_over_if_child();
    if lacks_binaries() {
        return;
    }
    let folder = temp_dir();
    let test = "processes_share_a_server_that_ends_with_the_last_even_if_killed";
    let start = || OtherProcess::start(test, folder.path(), &[]);

    let first = start();
    let second = start();
    let third = start();
    assert_eq!([&first.answer, &second.answer], [&third.answer; 2]);
    let (pid, run) = running(folder.path());
    let session = connect(&third.answer).await;
    first.kill();
    second.finish();
    session
        .batch_execute("CREATE TABLE t AS SELECT 'kept' AS v")
        .await
        .unwrap();

    // An open session does not keep it running.
    third.kill();
    until("the server to stop", || !alive(pid) && !run.exists());

    // Nor does a start right after a kill meet the server on its way out.
    start().kill();
    let server = LocalServer::start(&folder).unwrap();
    assert_eq!(value(&server, "SELECT v FROM t").await, "kept");
}

/// A directory whose `postgres` claims this version.
fn binaries_claiming(version: &str) -> tempfile::TempDir {
    let dir = temp_dir();
    // Written by a child, because a file that any thread's fork still holds open cannot be run.
    let script = r#"printf '#!/bin/sh\necho "postgres (PostgreSQL) %s"\n' "$0" >postgres
        chmod +x postgres; : >initdb"#;
    assert!(
        Command::new("sh")
            .args(["-c", script, version])
            .current_dir(&dir)
            .status()
            .unwrap()
            .success()
    );
    dir
}

#[test]
fn a_wrong_override_is_an_error_and_no_other_binaries_are_tried() {
    OtherProcess::take_over_if_child();
    let test = "a_wrong_override_is_an_error_and_no_other_binaries_are_tried";
    for (bin, words) in [
        (temp_dir(), "holds no working initdb"),
        (binaries_claiming("14.9"), "Postgres 14"),
    ] {
        let folder = temp_dir();
        let other = OtherProcess::start(test, folder.path(), &[("PGWRIGHT_PG_BIN", bin.path())]);
        assert!(
            other.answer.contains(words) && other.answer.contains("PGWRIGHT_PG_BIN"),
            "{}",
            other.answer
        );
        other.finish();
        assert!(!folder.path().join("data").exists());
    }
}

#[test]
fn picks_the_newest_binaries_or_says_how_to_install_some() {
    let installed = ["14.9", "15.4 (Debian 15.4-1)", "19beta1", "16.1"].map(binaries_claiming);
    let dirs = installed.each_ref().map(|dir| dir.path().to_owned());
    assert_eq!(Binaries::among(&dirs, None).unwrap().dir, dirs[2]);
    assert_eq!(Binaries::among(&dirs, Some(15)).unwrap().dir, dirs[1]);

    let message = Binaries::among(&dirs[..1], None).unwrap_err().to_string();
    assert!(
        message.contains("needs Postgres 15 or later") && message.contains("Install it"),
        "{message}"
    );
    let names_apt = message.contains("`sudo apt-get install postgresql`");
    assert_eq!(
        names_apt,
        Command::new("apt-get").arg("--version").output().is_ok(),
        "{message}"
    );
}
