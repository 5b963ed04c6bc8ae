//! Kills backends, crashes the server, stops clients and silences connections.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::task::block_in_place;
use tokio::time::sleep;
use tokio_postgres::Client;

use super::figures::Topic;
use super::job::{Job, Kind, roll};
use super::server::{Server, is_lost, reconnect};
use super::shared::Soak;
use super::writer::{Outcome, SoakWriter};
use crate::harness::proxy::{Direction, Place};
use crate::harness::temp_dir;

/// The application name of the sessions that may be killed.
pub const MORTAL: &str = "mortal";

const KILL: &str = "
    SELECT FROM (SELECT pid FROM pg_stat_activity WHERE application_name = $1 AND xact_start IS NOT NULL
                 ORDER BY random() LIMIT 1) victim
    WHERE pg_terminate_backend(pid)";
const WAITS_FOR_US: &str = "
    SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))
    AND locktype = 'transactionid'";

/// Each of these faults holds up every writer for seconds.
const WRITES_PER_SLOW_FAULT: i32 = 6000;
/// How long a client that hangs may keep its locks.
const PATIENCE: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SlowFault {
    Crash,
    Stop,
    /// The turn picks its place.
    Silence(usize),
}

pub async fn kill_backends(soak: Arc<Soak>) {
    let mut next = 0;
    let mut client = reconnect(&soak.url).await;
    while !soak.is_over() {
        let progress = soak.progress();
        if progress >= next {
            match client.execute(KILL, &[&MORTAL]).await {
                Ok(killed) => soak.figures.add(Topic::Faults, "backends killed", killed),
                Err(error) => {
                    assert!(is_lost(&error), "{error:?}");
                    client = reconnect(&soak.url).await;
                }
            }
            next = progress + 1 + roll((progress, "kill"), 200);
        }
        sleep(POLL).await;
    }
}

/// One at a time, so that no crash comes to the rescue of a write that hangs. Nor may the
/// `writer`'s sessions be [`MORTAL`].
pub async fn cause_slow_faults(soak: Arc<Soak>, server: Arc<Mutex<Server>>, writer: SoakWriter) {
    let moments = |what| soak.moments(what, WRITES_PER_SLOW_FAULT).into_iter();
    let mut faults = Vec::new();
    faults.extend(moments("crash").map(|at| (at, SlowFault::Crash)));
    faults.extend(moments("stop").map(|at| (at, SlowFault::Stop)));
    let silences = moments("silence").enumerate();
    faults.extend(silences.map(|(turn, at)| (at, SlowFault::Silence(turn))));
    faults.sort_unstable();
    for (moment, fault) in faults {
        soak.reach(moment).await;
        let name = match fault {
            SlowFault::Crash => {
                block_in_place(|| server.lock().unwrap().crash_and_recover());
                "crashes"
            }
            SlowFault::Stop => {
                while !stop_client(&soak, &writer).await {}
                "clients stopped"
            }
            SlowFault::Silence(turn) => {
                while !silence(&soak, &writer, turn).await {}
                "connections silenced"
            }
        };
        soak.figures.count(Topic::Faults, name);
    }
}

/// The next job that is `wanted`. Those before it are written as usual.
async fn find_job(soak: &Soak, writer: &SoakWriter, wanted: fn(&Job) -> bool) -> Job {
    loop {
        let job = soak.next_job();
        if wanted(&job) {
            return job;
        }
        writer.land(&job, false).await;
    }
}

/// Has a swap's connection go silent. At its COMMIT it has every reader locked out. Returns whether
/// the write got as far as the silence.
async fn silence(soak: &Soak, writer: &SoakWriter, turn: usize) -> bool {
    let places = [
        (Direction::Request, Place::Commit),
        (Direction::Reply, Place::Commit),
        (Direction::Request, Place::CopyData(0)),
        (Direction::Reply, Place::Turn(4 + turn)),
    ];
    let (direction, place) = places[turn % places.len()];
    let job = find_job(soak, writer, |job| {
        job.swaps && !job.kind.matches_rows() && job.connections == 1
    })
    .await;
    writer.proxy.silence(direction, place, false);
    soak.hangs.fetch_add(1, SeqCst);
    let outcome = writer.try_job(&job).await;
    soak.hangs.fetch_add(1, SeqCst);
    let was_silenced = writer.proxy.disarm();
    match outcome {
        Outcome::Landed(report) => writer.acknowledge(&job, &report, false),
        Outcome::Failed => writer.land(&job, false).await,
        Outcome::InDoubt => writer.land(&job, true).await,
        Outcome::Broken => {}
    }
    was_silenced
}

/// Stops the command line when it has written its rows and holds its locks, until the server has
/// ended its session. Returns whether the write got that far.
async fn stop_client(soak: &Soak, writer: &SoakWriter) -> bool {
    let job = find_job(soak, writer, |job| job.kind == Kind::RecreatePartition).await;
    let folder = temp_dir();
    let file = folder.path().join("rows.csv");
    fs::write(&file, job.csv()).unwrap();

    // The write will wait for this row when it comes to record its run.
    let blocker = reconnect(&soak.url).await;
    let id = job.id;
    let take_run_id = format!(
        "BEGIN; INSERT INTO pgwright.runs (table_name, run_id, report) VALUES ('public.t', '{id}', '{{}}')"
    );
    blocker.batch_execute(&take_run_id).await.unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_pgwright"))
        .args(["write", "t", "--mode", "recreate-partition", "--json"])
        .args(["--run-id", &id.to_string(), "--url", &soak.url])
        // This is also how long the server waits for a client that keeps no reader out.
        .args(["--lock-timeout", "10s"])
        .arg(&file)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let backend = blocked_backend(&blocker, &mut child).await;
    if let Some(backend) = backend {
        let process = Pid::from_raw(child.id().unwrap() as i32).unwrap();
        kill_process(process, Signal::STOP).unwrap();
        soak.hangs.fetch_add(1, SeqCst);
        blocker.batch_execute("ROLLBACK").await.unwrap();
        if !ends_in_time(&blocker, backend).await {
            soak.report_broken(format!("a stopped client kept its locks for {PATIENCE:?}"));
        }
        soak.hangs.fetch_add(1, SeqCst);
        kill_process(process, Signal::CONT).unwrap();
    }
    drop(blocker);

    let output = child.wait_with_output().await.unwrap();
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("a client that was to be stopped printed no JSON: {output:?}"));
    match answer["error"]["kind"].as_str() {
        Some(kind @ ("connection" | "conflict")) => soak.figures.count(Topic::Errors, kind),
        _ => soak.report_broken(format!("a client that was to be stopped said {answer}")),
    }
    writer.land(&job, false).await;
    backend.is_some()
}

/// The `child`'s server process, once it waits for the `blocker`. `None` if the child ends first.
async fn blocked_backend(blocker: &Client, child: &mut Child) -> Option<i32> {
    while child.try_wait().unwrap().is_none() {
        if let Some(row) = blocker.query_opt(WAITS_FOR_US, &[]).await.unwrap() {
            return Some(row.get(0));
        }
        sleep(POLL).await;
    }
    None
}

async fn ends_in_time(client: &Client, backend: i32) -> bool {
    let started = Instant::now();
    let is_there = "SELECT FROM pg_stat_activity WHERE pid = $1";
    while client.execute(is_there, &[&backend]).await.unwrap() > 0 {
        if started.elapsed() > PATIENCE {
            return false;
        }
        sleep(POLL).await;
    }
    true
}
