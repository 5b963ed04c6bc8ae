//! Many writers and readers on one table, while clients, backends and the server are killed.
//!
//! `PGWRIGHT_SOAK_WRITES` sets how many writes are made.

mod job;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pgwright::{ErrorKind, Status, Writer};
use tokio::task::{JoinSet, block_in_place};
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;

use self::job::{Job, Table, roll};
use self::server::{Server, reconnect};
use crate::harness::{announce, counts, lacks_binaries};

const WRITERS: usize = 16;
const READERS: usize = 2;
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// In one snapshot: the rows that lack their twin, and the rows beyond what the ledger accounts
/// for. The first finds a write that shows in only some partitions, the second one that shows only
/// some of its steps.
const TORN: &str = "
    SELECT count(*) FILTER (WHERE copies <> 2),
           (coalesce(sum(copies), 0) - (
               SELECT coalesce(sum((report->'rows'->>'inserted')::int - (report->'rows'->>'deleted')::int), 0)
               FROM pgwright.runs))::int8
    FROM (SELECT count(*) AS copies FROM t GROUP BY abs(p), k, v) twins";

const KILL: &str = "
    SELECT FROM (SELECT pid FROM pg_stat_activity WHERE application_name = 'pgwright' AND xact_start IS NOT NULL
                 ORDER BY random() LIMIT 1) victim
    WHERE pg_terminate_backend(pid)";

#[derive(Default)]
struct Soak {
    url: String,
    writes: i32,
    next: AtomicI32,
    over: AtomicBool,
    /// The jobs that a writer was told are in the table, with the counts that it was told.
    acknowledged: Mutex<BTreeMap<i32, (u64, u64, u64)>>,
    figures: Mutex<BTreeMap<&'static str, usize>>,
}

impl Soak {
    fn count(&self, what: &'static str) {
        *self.figures.lock().unwrap().entry(what).or_default() += 1;
    }

    async fn write(self: Arc<Self>, writer: Writer) {
        while let Some(id) = Some(self.next.fetch_add(1, SeqCst)).filter(|id| *id < self.writes) {
            self.land(&writer, &Job::new(id)).await;
        }
        writer.settle().await;
    }

    /// Tries the job until it is in the table, unless its client is killed and does not come back.
    async fn land(&self, writer: &Writer, job: &Job) {
        let id = job.id;
        let load = job.load().lock_timeout(LOCK_TIMEOUT);
        let mut may_have_landed = false;
        for attempt in 0..2000 {
            let life = match roll((id, attempt, "doomed"), 10) {
                0 => Duration::from_millis(1 << roll((id, attempt, "life"), 11)),
                _ => Duration::MAX,
            };
            let started = Instant::now();
            match timeout(life, writer.write(&load, &job.rows[..])).await {
                Ok(Ok(report)) => {
                    if report.status() != Status::Committed {
                        assert_eq!(report.status(), Status::AlreadyApplied);
                        assert!(
                            may_have_landed,
                            "job {id} was applied by a try that reported failure"
                        );
                        self.count("already applied");
                    }
                    self.acknowledged
                        .lock()
                        .unwrap()
                        .insert(id, counts(&report));
                    return;
                }
                Ok(Err(error)) => {
                    let unknown = error.kind() == ErrorKind::CommitUnknown;
                    let timed_out = error.sqlstate() == Some(&SqlState::LOCK_NOT_AVAILABLE)
                        || (error.kind() == ErrorKind::Conflict
                            && started.elapsed() >= LOCK_TIMEOUT);
                    assert!(
                        (error.is_retryable() || unknown) && !timed_out,
                        "job {id}, {:?}: {error}",
                        job.kind
                    );
                    may_have_landed |= unknown;
                    self.count(error.kind().as_str());
                    sleep(Duration::from_millis(100)).await;
                }
                Err(_) => {
                    may_have_landed = true;
                    self.count("clients killed");
                    if roll((id, attempt, "gone"), 4) == 0 {
                        return self.count("abandoned");
                    }
                }
            }
        }
        panic!("job {id} never landed");
    }

    async fn read(self: Arc<Self>) {
        let mut client = reconnect(&self.url).await;
        while !self.over.load(SeqCst) {
            let started = Instant::now();
            match client.query_typed_one(TORN, &[]).await {
                Ok(row) => {
                    assert_eq!(
                        (row.get(0), row.get(1)),
                        (0_i64, 0_i64),
                        "a reader saw a torn state"
                    );
                    self.count("reads");
                    // Leaves most of the processor to the writers, however large the table grows.
                    sleep(started.elapsed().min(Duration::from_millis(50)) * 4).await;
                }
                Err(error) => {
                    let lost = error
                        .code()
                        .is_none_or(|code| code.code().starts_with("57P"));
                    assert!(lost, "a reader failed: {error:?}");
                    client = reconnect(&self.url).await;
                }
            }
        }
    }

    /// Kills by the writers' progress and not by the clock, so that a slow machine still gets
    /// through.
    async fn kill(self: Arc<Self>, mut server: Server) -> Server {
        let between_crashes = (self.writes / 20).max(80);
        let mut next_kill = 0;
        let mut next_crash = between_crashes;
        let mut client = reconnect(&self.url).await;
        while !self.over.load(SeqCst) {
            let progress = self.next.load(SeqCst).min(self.writes - 1);
            if progress >= next_crash {
                block_in_place(|| server.crash_and_recover());
                self.count("crashes");
                client = reconnect(&self.url).await;
                next_crash += between_crashes;
            } else if progress >= next_kill {
                if client.execute_typed(KILL, &[]).await.expect("a kill") > 0 {
                    self.count("backends killed");
                }
                next_kill = progress + 1 + roll((progress, "kill"), 20);
            }
            sleep(Duration::from_millis(23)).await;
        }
        server
    }

    /// Replays the ledger's runs one after another, and compares every count and the final table.
    async fn verify(&self) {
        let client = reconnect(&self.url).await;
        client
            .batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            .await
            .unwrap();
        let runs = client
            .query(
                "SELECT run_id::int FROM pgwright.runs ORDER BY finished_at",
                &[],
            )
            .await
            .unwrap();
        let rows = client.query("SELECT p, k, v FROM t", &[]).await.unwrap();
        let partitions = client
            .query("SELECT FROM pg_partition_tree('t') WHERE isleaf", &[])
            .await
            .unwrap();

        let mut acknowledged = self.acknowledged.lock().unwrap();
        let mut replayed = Table::new();
        let mut seen = BTreeSet::new();
        for job in runs.iter().map(|run| Job::new(run.get(0))) {
            assert!(seen.insert(job.id), "job {} was applied twice", job.id);
            let expected = job.replay(&mut replayed);
            if let Some(reported) = acknowledged.remove(&job.id) {
                assert_eq!(
                    reported, expected,
                    "the counts of job {}, {:?}",
                    job.id, job.kind
                );
            }
        }
        assert!(
            acknowledged.is_empty(),
            "acknowledged, but not in the ledger: {acknowledged:?}"
        );
        assert_eq!(
            rows.iter()
                .map(|row| ((row.get(0), row.get(1)), row.get(2)))
                .collect::<Table>(),
            replayed
        );
        self.figures
            .lock()
            .unwrap()
            .extend([("committed", runs.len()), ("partitions", partitions.len())]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_table_is_a_serial_replay_of_the_committed_runs() {
    if lacks_binaries() {
        return;
    }
    let writes = std::env::var("PGWRIGHT_SOAK_WRITES").map_or(240, |text| {
        text.parse()
            .expect("a whole number in PGWRIGHT_SOAK_WRITES")
    });
    let server = block_in_place(Server::start);
    let soak = Arc::new(Soak {
        url: server.url(),
        writes,
        ..Soak::default()
    });
    let client = reconnect(&soak.url).await;
    let create = "CREATE TABLE t (p int, k int, v int, PRIMARY KEY (p, k)) PARTITION BY LIST (p)";
    client.batch_execute(create).await.unwrap();
    let version: String = client
        .query_one("SHOW server_version", &[])
        .await
        .unwrap()
        .get(0);
    Writer::connect(&soak.url)
        .await
        .unwrap()
        .migrate()
        .await
        .unwrap();

    let started = Instant::now();
    let mut writers = JoinSet::new();
    let mut readers = JoinSet::new();
    for _ in 0..WRITERS {
        writers.spawn(
            soak.clone()
                .write(Writer::connect(&soak.url).await.unwrap()),
        );
    }
    for _ in 0..READERS {
        readers.spawn(soak.clone().read());
    }
    let killer = tokio::spawn(soak.clone().kill(server));
    let writing = async {
        writers.join_all().await;
        soak.over.store(true, SeqCst);
    };
    let (_, _, _server) =
        tokio::join!(writing, readers.join_all(), async { killer.await.unwrap() });
    soak.verify().await;

    let figures = soak.figures.lock().unwrap();
    let seconds = started.elapsed().as_secs();
    announce(&format!(
        "soaked Postgres {version} with {writes} writes in {seconds} s: {figures:?}"
    ));
    for needed in [
        "committed",
        "reads",
        "clients killed",
        "backends killed",
        "crashes",
    ] {
        assert!(
            figures.get(needed) > Some(&0),
            "no {needed}: make more writes"
        );
    }
}
