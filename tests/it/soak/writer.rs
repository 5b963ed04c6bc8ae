//! A client of the library, which makes its writes until they land.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use pgwright::{Bulk, Error, ErrorKind, Load, Mode, Report, Source, Status, Writer};
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;

use super::figures::Topic;
use super::job::{Job, roll};
use super::shared::Soak;
use crate::harness::proxy::Proxy;
use crate::harness::transcript::FastPath;
use crate::harness::{counts, t};

pub const METHODS: [&str; 9] = [
    "dml",
    "copy",
    "attach",
    "swap",
    LARGE_UPSERT,
    SMALL_WRITE,
    COMPARISON,
    REWRITE,
    JOBS,
];
const COMPARISON: &str = "comparison";
const REWRITE: &str = "rewrite";
const JOBS: &str = "jobs";
const LARGE_UPSERT: &str = "large upsert";
const SMALL_WRITE: &str = "repeated small write";

const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_TRIES: i32 = 2000;
/// Small writes come one after another, since a new partition makes the next an ordinary one.
const SMALL_WRITES_IN_A_ROW: usize = 20;

/// An outsider's row. The server fills in its ticket.
struct SmallRow {
    p: i32,
    k: i32,
}
pgwright::record!(SmallRow { p, k });

/// How one try ended.
pub enum Outcome {
    Landed(Box<Report>),
    /// Nothing was written.
    Failed,
    InDoubt,
    /// With an error that no fault explains.
    Broken,
}

pub struct SoakWriter {
    soak: Arc<Soak>,
    writer: Writer,
    /// Only the SQL tells the faster forms of `dml` from the plain one.
    pub proxy: Proxy,
}

impl SoakWriter {
    /// Its sessions get this application `name`.
    pub async fn connect(soak: &Arc<Soak>, name: &str) -> Self {
        let proxy = Proxy::to(&soak.url).await;
        let url = format!("{} application_name={name}", proxy.url());
        Self {
            soak: soak.clone(),
            writer: Writer::connect(&url).await.unwrap().bulk(Bulk::Auto),
            proxy,
        }
    }

    pub async fn run(self) {
        while !self.soak.is_over() {
            let job = self.soak.next_job();
            self.land(&job, false).await;
            if roll((job.id, "small writes"), 16) == 0 {
                self.write_small(&job).await;
            }
        }
        self.writer.settle().await;
    }

    /// Tries the job until it is in the table, unless its client is killed and does not come back.
    /// It `may_have_landed` if an earlier try was left in doubt.
    pub async fn land(&self, job: &Job, mut may_have_landed: bool) {
        let id = job.id;
        for attempt in 0..MOST_TRIES {
            match self.or_killed((id, attempt), self.try_job(job)).await {
                Outcome::Landed(report) => return self.acknowledge(job, &report, may_have_landed),
                Outcome::Failed => {}
                Outcome::InDoubt if roll((id, attempt, "gone"), 4) == 0 => {
                    return self.soak.figures.count(Topic::Writes, "abandoned in doubt");
                }
                Outcome::InDoubt => may_have_landed = true,
                Outcome::Broken => return,
            }
        }
        self.soak.report_broken(format!("job {id} never landed"));
    }

    pub async fn try_job(&self, job: &Job) -> Outcome {
        let writer = self.writer.clone().bulk(job.bulk);
        let load = job.load().lock_timeout(LOCK_TIMEOUT);
        self.write(&writer, &load, job.rows[..].into()).await
    }

    pub fn acknowledge(&self, job: &Job, report: &Report, may_have_landed: bool) {
        let soak = &self.soak;
        if report.status() != Status::Committed {
            assert_eq!(report.status(), Status::AlreadyApplied);
            soak.figures.count(Topic::Writes, "found already applied");
            if !may_have_landed {
                let id = job.id;
                soak.report_broken(format!("job {id} was applied by a try that failed"));
            }
        }
        soak.busy_partition.fetch_max(job.partition(), SeqCst);
        let mut acknowledged = soak.acknowledged.lock().unwrap();
        acknowledged.insert(job.id, counts(report));
    }

    /// Writes that have no run id, which would rule out the path for small writes.
    async fn write_small(&self, after: &Job) {
        let soak = &self.soak;
        let mode = match roll((after.id, "small mode"), 2) {
            0 => Mode::append(),
            _ => Mode::upsert(["p", "k"]),
        };
        let load = Load::new(t().allow_missing_columns(), mode).lock_timeout(LOCK_TIMEOUT);
        for _ in 0..SMALL_WRITES_IN_A_ROW {
            let number = soak.next_write();
            let rows = [SmallRow {
                p: after.partition(),
                k: soak.outsiders_key(),
            }];
            let write = self.write(&self.writer, &load, rows[..].into());
            match self.or_killed((number, 0), write).await {
                Outcome::Landed(report) => {
                    assert_eq!(counts(&report), (1, 0, 0));
                    soak.outsiders_acknowledged.fetch_add(1, SeqCst);
                    soak.figures
                        .count(Topic::Writes, "committed with no run id");
                }
                Outcome::InDoubt => {
                    soak.outsiders_in_doubt.fetch_add(1, SeqCst);
                    soak.figures.count(Topic::Writes, "abandoned in doubt");
                }
                Outcome::Failed | Outcome::Broken => {
                    soak.figures
                        .count(Topic::Writes, "abandoned after an error");
                }
            }
        }
    }

    /// Drops some of the writes part way. Which, and when, depends only on the `seed`.
    async fn or_killed(&self, seed: (i32, i32), write: impl Future<Output = Outcome>) -> Outcome {
        let life = match roll((seed, "doomed"), 25) {
            0 => Duration::from_millis(1 << roll((seed, "life"), 11)),
            _ => Duration::MAX,
        };
        timeout(life, write).await.unwrap_or_else(|_| {
            self.soak.figures.count(Topic::Faults, "clients killed");
            Outcome::InDoubt
        })
    }

    async fn write(&self, writer: &Writer, load: &Load, rows: Source<'_>) -> Outcome {
        self.proxy.take_transcript();
        let started = Instant::now();
        // Unoptimized code would keep copies of this large future on the stack of every caller.
        let write = Box::pin(writer.write(load, rows));
        let error = match write.await {
            Ok(report) => {
                self.count_methods(&report);
                return Outcome::Landed(Box::new(report));
            }
            Err(error) => error,
        };
        self.soak
            .figures
            .count(Topic::Errors, error.kind().as_str());
        if error.kind() == ErrorKind::CommitUnknown {
            return Outcome::InDoubt;
        }
        if !error.is_retryable() || has_timed_out(&error, started) {
            self.soak.report_broken(format!("{error}, for {load:?}"));
            return Outcome::Broken;
        }
        sleep(Duration::from_millis(100)).await;
        Outcome::Failed
    }

    fn count_methods(&self, report: &Report) {
        if report.status() != Status::Committed {
            return;
        }
        let transcript = self.proxy.take_transcript();
        let paths = transcript.fast_paths();
        // A small write that hands over to an ordinary one has its rows staged after all.
        let mut statements = transcript.statements.iter();
        let was_staged = statements.any(|statement| statement.sql.starts_with("COPY "));
        let mut methods: Vec<String> = Vec::new();
        for chosen in report.methods() {
            methods.push(match chosen.method().to_string() {
                other if other != "dml" => other,
                _ if paths.contains(&FastPath::LargeUpsert) => LARGE_UPSERT.to_owned(),
                _ if paths.contains(&FastPath::SmallWrite) && !was_staged => SMALL_WRITE.to_owned(),
                dml => dml,
            });
        }
        let is_swapped = methods.iter().any(|method| method == "swap");
        let beside = [
            (COMPARISON, paths.contains(&FastPath::LeftOut)),
            (REWRITE, paths.contains(&FastPath::Rewrite) && is_swapped),
            (JOBS, paths.contains(&FastPath::Job)),
        ];
        let taken = beside.into_iter().filter(|(_, is_taken)| *is_taken);
        methods.extend(taken.map(|(name, _)| name.to_owned()));
        methods.sort();
        methods.dedup();
        for method in methods {
            self.soak.figures.count(Topic::Methods, &method);
        }
    }
}

fn has_timed_out(error: &Error, started: Instant) -> bool {
    error.sqlstate() == Some(&SqlState::LOCK_NOT_AVAILABLE)
        || (error.kind() == ErrorKind::Conflict && started.elapsed() >= LOCK_TIMEOUT)
}
