//! Runs each job once for each partition that is written upstream of it.

use std::time::Duration;

use super::cycles::refuse_cycles;
use super::file::Job;
use super::notice::WatchNotice;
use crate::api::batch::Batch;
use crate::api::writer::Writer;
use crate::error::{Error, Result};
use crate::execute::BatchRestarts;
use crate::report::Report;
use crate::request::variables::Variables;
use crate::triggers::{Event, Subscriber};

/// No notification comes when a failed event is due again, and none at all behind a pooler.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Runs jobs when the tables in their `on_update` are written, as `pgwright watch` does.
///
/// A job's writes commit together with the removal of its event, so an event takes effect once,
/// with any number of watchers.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer) -> Result<()> {
/// let watcher = Watcher::new([Job::read("clean.toml")?, Job::read("daily.toml")?])?.once();
/// let mut failures = 0;
/// watcher.run(&writer, |notice| {
///     if let WatchNotice::Failed { event, error, .. } = notice {
///         eprintln!("{}: {error}", event.subscriber());
///         failures += 1;
///     }
/// }).await?;
/// assert_eq!(failures, 0);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is watched until `run` is called"]
pub struct Watcher {
    jobs: Vec<Job>,
    once: bool,
    backfill: bool,
}

impl Watcher {
    /// A watcher for these jobs.
    ///
    /// ```
    /// # use pgwright::*;
    /// let job = Job::parse("[[write]]\ntable = 'orders'\nfiles = ['orders.csv']", "load.toml")?;
    /// let error = Watcher::new([job]).unwrap_err();
    /// assert!(error.to_string().starts_with("load.toml has no on_update"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) if a job has no `on_update`, has the
    /// name of another, or has a write with `dry_run`.
    pub fn new(jobs: impl IntoIterator<Item = Job>) -> Result<Self> {
        let jobs: Vec<Job> = jobs.into_iter().collect();
        for (position, job) in jobs.iter().enumerate() {
            refuse_unwatchable(job, &jobs[..position])?;
        }
        Ok(Self {
            jobs,
            once: false,
            backfill: false,
        })
    }

    /// Makes [`Watcher::run`] try each waiting event once, failed ones too, and then return.
    pub fn once(mut self) -> Self {
        self.once = true;
        self
    }

    /// Makes [`Watcher::run`] first add an event for each partition that the upstream tables have.
    pub fn backfill(mut self) -> Self {
        self.backfill = true;
        self
    }

    /// Installs the ledger, subscribes each job under its name, and handles events. `notify` hears
    /// of each.
    ///
    /// Without [`Watcher::once`] it goes on until the future is dropped, which rolls back the job
    /// that is running and keeps its event.
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) if the jobs form a cycle, and those of
    /// [`Writer::migrate`], [`Writer::subscribe`] and [`Subscriber::claim`]. A job's own failure is
    /// only a notice. So is a lost connection once the jobs are subscribed, except under
    /// [`Watcher::once`].
    pub async fn run(
        &self,
        writer: &Writer,
        mut notify: impl FnMut(WatchNotice<'_>),
    ) -> Result<()> {
        refuse_cycles(&self.jobs, writer).await?;
        writer.migrate().await?;
        let mut subscribers = self.subscribe(writer).await?;
        let mut listener = writer.listener();
        let mut retrying = false;
        loop {
            match self.round(&mut subscribers, &mut notify).await {
                Ok(0) if self.once => return Ok(()),
                Ok(0) => listener.wait(POLL_INTERVAL).await,
                Ok(_) => retrying = false,
                Err(error) if self.once || !error.is_retryable() => return Err(error),
                Err(error) => {
                    if !retrying {
                        notify(WatchNotice::Retrying { error: &error });
                    }
                    retrying = true;
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            }
        }
    }

    async fn subscribe(&self, writer: &Writer) -> Result<Vec<Subscriber>> {
        let mut subscribers = Vec::new();
        for job in &self.jobs {
            let name = job.name().unwrap_or_default();
            let mut subscriber = writer.subscribe(name, &job.on_update).await?;
            if self.backfill {
                subscriber.backfill().await?;
            }
            if self.once {
                subscriber = subscriber.single_pass();
            }
            subscribers.push(subscriber);
        }
        Ok(subscribers)
    }

    /// Gives each job at most one event, so that none starves another. Returns how many there were.
    async fn round(
        &self,
        subscribers: &mut [Subscriber],
        notify: &mut impl FnMut(WatchNotice<'_>),
    ) -> Result<usize> {
        let mut events = 0;
        for (job, subscriber) in self.jobs.iter().zip(subscribers) {
            let Some((event, outcome)) = handle_next(job, subscriber).await? else {
                continue;
            };
            events += 1;
            let event = &event;
            match &outcome {
                Ok(reports) => notify(WatchNotice::Committed { event, reports }),
                Err(error) => notify(WatchNotice::Failed { event, error }),
            }
        }
        Ok(events)
    }
}

/// Runs the job for its next event, if it has one. Returns the event and what came of it.
async fn handle_next(
    job: &Job,
    subscriber: &mut Subscriber,
) -> Result<Option<(Event, Result<Vec<Report>>)>> {
    let mut restarts = BatchRestarts::default();
    while let Some(mut claim) = subscriber.claim().await? {
        let event = claim.event().clone();
        let Err(error) = up_to_commit(job, &event, claim.batch(), &mut restarts).await else {
            return Ok(Some((event, claim.commit().await)));
        };
        if let Err(error) = restarts.admit(error) {
            let noted = claim.fail(&error.message_with_flags());
            return Ok(Some((event, noted.await.and(Err(error)))));
        }
        subscriber.put_back(claim).await;
    }
    Ok(None)
}

fn refuse_unwatchable(job: &Job, earlier_jobs: &[Job]) -> Result<()> {
    let path = job.path.display();
    if job.on_update.is_empty() {
        return Err(Error::invalid_options(format!(
            "{path} has no on_update, so there is nothing to watch. Use `pgwright run`"
        )));
    }
    if let Some(twin) = earlier_jobs.iter().find(|other| other.name == job.name) {
        return Err(Error::invalid_options(format!(
            "{path} has the same name as {}. Give each job its own",
            twin.path.display()
        )));
    }
    if let Some(write) = job.writes.iter().find(|write| write.options.dry_run) {
        // This names a key in the file, so it has no flag's spelling.
        let error = Error::invalid_options(
            "dry_run would use up events and write nothing. Try the job with `pgwright run`",
        );
        return Err(job.at_line(write.line, error));
    }
    job.variables().map(drop)
}

async fn up_to_commit(
    job: &Job,
    event: &Event,
    batch: &mut Batch,
    restarts: &mut BatchRestarts,
) -> Result<()> {
    let mut variables = job.variables()?;
    for (column, _) in event.values() {
        set_from_column(&mut variables, column, column, event)?;
    }
    for (name, column) in &job.run_mapping {
        set_from_column(&mut variables, name, column, event)?;
    }
    let writes = job.prepare(&variables, |_, _| {})?;
    restarts.keep_others_out(batch.session()).await?;
    job.run_writes(batch, writes, restarts).await?;
    job.define_views(batch, &variables).await?;
    batch.pass_gate().await
}

/// Sets `run.NAME` to the partition's value in `column`. A RANGE level also gives `run.NAME_end`.
fn set_from_column(
    variables: &mut Variables,
    name: &str,
    column: &str,
    event: &Event,
) -> Result<()> {
    let Some((_, value)) = event.values().find(|(other, _)| *other == column) else {
        return Err(Error::invalid_options(format!(
            "run_mapping reads {column}, which is no partition column of {}",
            event.table()
        )));
    };
    variables.set(&format!("run.{name}"), value)?;
    if let Some((_, end)) = event.ends().find(|(other, _)| *other == column) {
        variables.set(&format!("run.{name}_end"), end)?;
    }
    Ok(())
}
