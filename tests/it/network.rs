//! Clients that hang or die, and networks that go silent.
//!
//! The limits are tens of seconds long, so each test runs its cases side by side.

use std::process::{Child, Stdio};
use std::time::Duration;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use pgwright::{ErrorKind, Load, Mode, Source, Target, Writer};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{sleep, timeout};
use tokio_postgres::NoTls;

use crate::harness::pooler::Pooler;
use crate::harness::proxy::{Direction, Place, Proxy};
use crate::harness::{Db, PrivateServer, assert_error, lacks_binaries, load};
use crate::locks::{commit, outsider, queued};

const TABLE: &str = "
    CREATE TABLE t (day int, v text) PARTITION BY LIST (day);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
    INSERT INTO t VALUES (1, 'old')";
const NEW_DAY: &str = "day,v\n2,new\n";
const OURS: &str =
    "pg_stat_activity WHERE datname = current_database() AND application_name = 'pgwright'";
/// Longer than a hung client may keep others out of a table.
const LONG_PAUSE: Duration = Duration::from_secs(13);
/// Shorter than the default lock timeout, so that no test passes by that limit.
const DEADLINE: Duration = Duration::from_secs(50);

struct Row {
    day: i32,
    v: &'static str,
}
pgwright::record!(Row { day, v });

/// Enough rows to be streamed.
fn many_rows() -> String {
    format!(
        "day,v\n{}",
        format!("1,{}\n", "x".repeat(100)).repeat(25_000)
    )
}

/// An append with the shortest limits.
fn impatient() -> Load {
    load(Mode::append()).lock_timeout(Duration::from_secs(1))
}

async fn until(db: &Db, condition: &str) {
    let query = format!("SELECT {condition}");
    let holds = async {
        while db.value(&query).await != "t" {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(DEADLINE, holds).await.expect(condition);
}

async fn until_one_is(db: &Db, condition: &str) {
    until(db, &format!("EXISTS (SELECT FROM {OURS} AND {condition})")).await;
}

async fn until_no_transaction(db: &Db) {
    let open = format!("SELECT FROM {OURS} AND xact_start IS NOT NULL");
    until(db, &format!("NOT EXISTS ({open})")).await;
}

async fn keeps_readers_out(db: &Db) -> bool {
    let query = "SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE datname = current_database() AND relation = 't'::regclass AND mode = 'AccessExclusiveLock')";
    db.value(query).await == "t"
}

/// A `pgwright write t`, which is killed on drop.
struct Process(Child);

impl Process {
    fn start(url: &str, args: &[&str]) -> Self {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pgwright"));
        command.args(["write", "t", "--url", url]).args(args);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self(command.spawn().unwrap())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    async fn succeeds(&mut self) -> bool {
        loop {
            if let Some(status) = self.0.try_wait().unwrap() {
                return status.success();
            }
            sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
async fn the_server_ends_a_hung_client_that_keeps_readers_out() {
    if lacks_binaries() {
        return;
    }
    let server = PrivateServer::start(&[]).unwrap();
    let hang = async |(place, rows, flags, is_pooled): (Place, String, &[&str], bool)| {
        let db = Db::on(&server).await;
        db.sql(TABLE).await;
        let pooler = is_pooled.then(|| Pooler::start(&db, 2)).flatten();
        let proxy = Proxy::to(pooler.as_ref().map_or(db.url(), |pooler| &pooler.url)).await;
        proxy.silence(Direction::Request, place, false);
        let file = db.file("in.csv", rows);
        let process = Process::start(proxy.url(), &[&[file.to_str().unwrap()], flags].concat());
        timeout(DEADLINE, proxy.reached()).await.unwrap();
        process.signal(Signal::STOP);
        assert!(keeps_readers_out(&db).await, "{place:?}");
        let rows = timeout(DEADLINE, db.rows("t")).await;
        assert_eq!(rows.unwrap(), ["(1,old)"], "{place:?}");
    };
    let cases = [false, true].into_iter().flat_map(|is_pooled| {
        let truncate = &["--truncate-table"][..];
        [
            (Place::Commit, NEW_DAY.to_owned(), &[][..], is_pooled),
            (Place::CopyData(100_000), many_rows(), truncate, is_pooled),
        ]
    });
    join_all(cases.map(hang)).await;
}

#[tokio::test]
async fn the_server_ends_any_transaction_of_a_hung_client() {
    let db = Db::with(TABLE).await;
    let proxy = Proxy::to(db.url()).await;
    proxy.silence(Direction::Request, Place::Commit, false);
    let args = [
        "--query",
        "SELECT 1 AS day, 'new' AS v",
        "--lock-timeout",
        "1s",
    ];
    let process = Process::start(proxy.url(), &args);
    timeout(DEADLINE, proxy.reached()).await.unwrap();
    process.signal(Signal::STOP);
    until_one_is(&db, "state = 'idle in transaction'").await;
    until_no_transaction(&db).await;
    assert_eq!(db.rows("t").await, ["(1,old)"]);
}

#[tokio::test]
async fn a_hung_copy_is_ended_though_its_readers_fill_the_pooler() {
    if lacks_binaries() {
        return;
    }
    let server = PrivateServer::start(&[]).unwrap();
    let db = Db::on(&server).await;
    db.sql(TABLE).await;
    let Some(pooler) = Pooler::start(&db, 3) else {
        return;
    };
    // The write queues for its lock, and the readers behind it.
    let first_reader = outsider(&db, "TABLE t").await;
    let proxy = Proxy::to(&pooler.url).await;
    proxy.silence(Direction::Request, Place::CopyData(100_000), false);
    let file = db.file("in.csv", many_rows());
    let process = Process::start(proxy.url(), &[file.to_str().unwrap(), "--truncate-table"]);
    queued(&db, 1).await;
    let read = async |_| {
        let (client, connection) = tokio_postgres::connect(&pooler.url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute("TABLE t").await.unwrap();
    };
    let hang = async {
        until(&db, "(SELECT count(*) > 1 FROM pg_locks WHERE NOT granted)").await;
        commit(&first_reader).await;
        proxy.reached().await;
        process.signal(Signal::STOP);
    };
    let all_read = join(join_all((0..4).map(read)), hang);
    timeout(DEADLINE, all_read).await.unwrap();
    assert_eq!(db.rows("t").await, ["(1,old)"]);
}

#[tokio::test]
async fn a_balancer_does_not_make_slow_work_look_lost() {
    if lacks_binaries() {
        return;
    }
    let servers = [(); 2].map(|()| PrivateServer::start(&[]).unwrap());
    let work = async |is_draining: bool| {
        let proxy = Proxy::to(&servers[1].url()).await;
        let writer = Writer::connect(proxy.url()).await.unwrap();
        if is_draining {
            proxy.drain();
        } else {
            proxy.balance_to(&servers[0].url());
        }
        let target = Target::new(&format!("slow_{is_draining}")).unwrap();
        let slow = Source::query("SELECT 1 AS n FROM pg_sleep(29)", &[]);
        let report = writer.write(&Load::new(target, Mode::append()), slow).await;
        assert_eq!(report.unwrap().rows().inserted(), 1);
    };
    join(work(true), work(false)).await;
}

#[tokio::test]
async fn a_write_gives_up_on_a_silent_connection() {
    if lacks_binaries() {
        return;
    }
    let server = PrivateServer::start(&[]).unwrap();
    let write = async |(direction, place, lasting, words): (Direction, Place, bool, &str)| {
        let db = Db::on(&server).await;
        db.sql(TABLE).await;
        let proxy = Proxy::to(db.url()).await;
        let writer = Writer::connect(proxy.url()).await.unwrap();
        proxy.silence(direction, place, lasting);
        let append = impatient();
        let written = timeout(DEADLINE, writer.write(&append, db.source(&many_rows()))).await;
        assert_error(written.unwrap(), ErrorKind::Connection, &["silent", words]);
        if !lasting {
            until_no_transaction(&db).await;
            writer.write(&append, db.source(NEW_DAY)).await.unwrap();
            assert_eq!(db.rows("t").await, ["(1,old)", "(2,new)"]);
        }
    };
    let copying = Place::CopyData(100_000);
    let cases = [
        (Direction::Request, copying, false, "not at work"),
        (Direction::Request, copying, true, "no new one"),
        (Direction::Reply, Place::Turn(5), false, "its session"),
        (
            Direction::Request,
            Place::Commit,
            false,
            "nothing was written",
        ),
    ];
    join_all(cases.map(write)).await;
}

#[tokio::test]
async fn a_commit_whose_answer_never_comes_is_found_out() {
    let db = Db::with(TABLE).await;
    let proxy = Proxy::to(db.url()).await;
    let writer = Writer::connect(proxy.url()).await.unwrap();
    proxy.silence(Direction::Reply, Place::Commit, false);
    let append = impatient();
    let written = timeout(DEADLINE, writer.write(&append, db.source(NEW_DAY))).await;
    written.unwrap().unwrap();
    assert!(proxy.disarm());
    assert_eq!(db.rows("t").await, ["(1,old)", "(2,new)"]);
}

#[tokio::test]
async fn slow_work_is_left_alone() {
    let db = Db::with(TABLE).await;
    let pooler = Pooler::start(&db, 3);
    let append = impatient();
    let work = async |url: &str| {
        let writer = Writer::connect(url).await.unwrap();
        let query = format!(
            "SELECT 1 AS day, 'new' AS v FROM pg_sleep({})",
            LONG_PAUSE.as_secs()
        );
        let slow_query = writer.write(&append, Source::query(query, &[]));
        let late_row = stream::once(sleep(LONG_PAUSE))
            .map(|()| Ok::<_, std::io::Error>(Row { day: 1, v: "new" }));
        let slow_stream = writer.write(&append, Source::stream(late_row));
        for report in <[_; 2]>::from(join(slow_query, slow_stream).await) {
            assert_eq!(report.unwrap().rows().inserted(), 1);
        }
    };
    let urls = [db.url()]
        .into_iter()
        .chain(pooler.iter().map(|pooler| &*pooler.url));
    let paused_batch = async {
        let db = Db::with(TABLE).await;
        let mut batch = db.writer().await.batch().await.unwrap();
        let truncate = Load::new(crate::harness::t().truncate_table(), Mode::append());
        batch.write(&truncate, db.source(NEW_DAY)).await.unwrap();
        assert!(keeps_readers_out(&db).await);
        sleep(LONG_PAUSE).await;
        batch.commit().await.unwrap();
        assert_eq!(db.rows("t").await, ["(2,new)"]);
    };
    let slow_reading = async {
        let db = Db::with(TABLE).await;
        let mut batch = db.writer().await.batch().await.unwrap();
        let truncate = Load::new(crate::harness::t().truncate_table(), Mode::append());
        batch.write(&truncate, db.source(NEW_DAY)).await.unwrap();
        let query = "SELECT repeat('x', 100) FROM generate_series(1, 400)";
        let rows = batch.client().query_raw(query, [0; 0]).await.unwrap();
        sleep(LONG_PAUSE + LONG_PAUSE / 4).await;
        assert_eq!(rows.count().await, 400);
        batch.commit().await.unwrap();
    };
    tokio::join!(join_all(urls.map(work)), paused_batch, slow_reading);
}

#[tokio::test]
async fn a_signal_frees_the_locks_behind_a_silent_connection() {
    let db = Db::with(TABLE).await;
    let proxy = Proxy::to(db.url()).await;
    proxy.silence(Direction::Request, Place::Commit, false);
    let file = db.file("in.csv", NEW_DAY);
    let mut process = Process::start(proxy.url(), &[file.to_str().unwrap()]);
    timeout(DEADLINE, proxy.reached()).await.unwrap();
    assert!(keeps_readers_out(&db).await);
    process.signal(Signal::TERM);
    assert!(!process.succeeds().await);
    db.sql("SET lock_timeout = '2s'").await;
    assert_eq!(db.rows("t").await, ["(1,old)"]);
}

#[tokio::test]
async fn the_statement_of_a_killed_client_stops() {
    let db = Db::with(TABLE).await;
    let pooler = Pooler::start(&db, 1);
    for url in [db.url()]
        .into_iter()
        .chain(pooler.iter().map(|pooler| &*pooler.url))
    {
        let process = Process::start(
            url,
            &["--query", "SELECT 1 AS day, 'new' AS v FROM pg_sleep(600)"],
        );
        until_one_is(&db, "wait_event = 'PgSleep'").await;
        drop(process);
        until_no_transaction(&db).await;
    }
}

#[tokio::test]
async fn the_wait_for_a_pooled_connection_ends() {
    let db = Db::with(TABLE).await;
    let ours = db.writer().await;
    let manager = deadpool_postgres::Manager::new(db.url().parse().unwrap(), tokio_postgres::NoTls);
    let theirs = deadpool_postgres::Pool::builder(manager).max_size(1);
    let wait = async |writer: Writer| {
        let every_one = (0..writer.pool().status().max_size).map(|_| writer.batch());
        let held = join_all(every_one).await;
        assert!(held.iter().all(Result::is_ok));
        let written = writer.write(&impatient(), db.source(NEW_DAY)).await;
        assert_error(
            written,
            ErrorKind::Connection,
            &["from a pool of", "--lock-timeout"],
        );
    };
    join_all([ours, theirs.build().unwrap().into()].map(wait)).await;
}

#[tokio::test]
async fn the_server_s_reason_for_ending_a_session_is_passed_on() {
    let db = Db::with(TABLE).await;
    let end = format!("SELECT pg_terminate_backend(pid, 10000) FROM {OURS}");
    let append = load(Mode::append());

    let mut batch = db.writer().await.batch().await.unwrap();
    db.sql(&end).await;
    sleep(Duration::from_millis(100)).await;
    let written = batch.write(&append, db.source(NEW_DAY)).await;
    let error = assert_error(written, ErrorKind::Connection, &["administrator command"]);
    assert_eq!(error.sqlstate().unwrap().code(), "57P01");

    // The user's own limit holds, though ours is kept from running out.
    db.sql(
        "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET idle_in_transaction_session_timeout = 500',
            current_database()); END $$",
    )
    .await;
    let batch = db.writer().await.batch().await.unwrap();
    until_no_transaction(&db).await;
    let committed = batch.commit().await;
    assert_error(committed, ErrorKind::Connection, &["idle-in-transaction"]);
}

#[tokio::test]
async fn no_transaction_is_open_while_a_pipe_is_read() {
    use std::io::Write;

    let db = Db::new().await;
    db.writer().await.migrate().await.unwrap();
    for flags in [&["-"][..], &["-", "--run-id", "once"]] {
        let mut process = Process::start(db.url(), flags);
        let mut pipe = process.0.stdin.take().unwrap();
        // A pipe holds far less, so this returns only once the source is being read.
        pipe.write_all(many_rows().as_bytes()).unwrap();
        let states = db.select(&format!("SELECT state FROM {OURS}")).await;
        assert!(states.iter().all(|state| state == "(idle)"), "{states:?}");
        drop(pipe);
        assert!(process.succeeds().await);
    }
    assert_eq!(db.value("SELECT count(*) FROM t").await, "50000");
}

#[tokio::test]
async fn types_are_inferred_between_two_transactions() {
    let db = Db::new().await;
    let proxy = Proxy::to(db.url()).await;
    let writer = Writer::connect(proxy.url()).await.unwrap();
    for expected in [&["ROLLBACK", "COMMIT"][..], &["COMMIT"]] {
        let append = load(Mode::append());
        writer.write(&append, db.source(NEW_DAY)).await.unwrap();
        let statements = proxy.take_transcript().statements;
        let ends = statements.iter().filter_map(|statement| {
            let last_word = statement.sql.split_whitespace().last()?;
            ["ROLLBACK", "COMMIT"]
                .contains(&last_word)
                .then_some(last_word)
        });
        assert_eq!(ends.collect::<Vec<_>>(), expected);
    }
    assert_eq!(db.columns("t").await, "day bigint, v text");
}

#[tokio::test]
async fn a_caller_s_transaction_gets_no_limit_of_ours() {
    let db = Db::with(TABLE).await;
    let mut client = db.client().await;
    let mut theirs = client.transaction().await.unwrap();
    let settings = "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings";
    let before: String = theirs.query_one(settings, &[]).await.unwrap().get(0);
    let truncate = Load::new(crate::harness::t().truncate_table(), Mode::append());
    truncate
        .write_in(&mut theirs, db.source(NEW_DAY))
        .await
        .unwrap();
    let after: String = theirs.query_one(settings, &[]).await.unwrap().get(0);
    assert_eq!(after, before);
}
