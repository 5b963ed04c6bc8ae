//! The command `watch`: runs each job once for each partition written upstream of it.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use pgwright::{Batch, ErrorKind, Event, Result, Subscriber, Writer};
use serde::Serialize;

use super::Job;
use crate::output::Output;
use crate::summary;
use crate::values::{Assignment, invalid};

/// For events that come due after a failure, and for where no notification arrives.
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
pub struct WatchOptions {
    /// Job files, each with a name and on_update
    #[arg(value_name = "JOB.toml", required = true)]
    pub jobs: Vec<PathBuf>,

    /// Try each waiting event once, failed ones too, and exit
    #[arg(long)]
    pub once: bool,

    /// First add an event for each partition that the upstream tables have now
    #[arg(long)]
    pub backfill: bool,

    /// Give vars.NAME a value. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<Assignment>,
}

pub struct Watch {
    jobs: Vec<Job>,
    options: WatchOptions,
    /// Kept outside the future, which a signal drops.
    totals: Cell<Totals>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub runs: u64,
    pub failed: u64,
}

impl Watch {
    pub fn new(options: WatchOptions) -> Result<Self> {
        let jobs: Vec<Job> = options
            .jobs
            .iter()
            .map(|path| Job::read(path))
            .collect::<Result<_>>()?;
        for (position, job) in jobs.iter().enumerate() {
            let path = job.path.display();
            if job.on_update.is_empty() {
                return Err(invalid(format!(
                    "{path} has no on_update, so there is nothing to watch. Use `pgwright run`"
                )));
            }
            if let Some(twin) = jobs[..position].iter().find(|other| other.name == job.name) {
                return Err(invalid(format!(
                    "{path} has the same name as {}. Give each job its own",
                    twin.path.display()
                )));
            }
            if let Some((line, _)) = job.writes.iter().find(|(_, write)| write.dry_run) {
                return Err(invalid(format!(
                    "{path}, line {line}: dry_run would use up events and write nothing. Try the job with `pgwright run`"
                )));
            }
            job.variables(&options.set)?;
        }
        Ok(Self {
            jobs,
            options,
            totals: Cell::default(),
        })
    }

    pub fn is_once(&self) -> bool {
        self.options.once
    }

    /// Prints the totals, and returns them.
    pub fn finish(&self, output: Output) -> Totals {
        let totals = self.totals.get();
        output.outcome(
            &totals,
            format!(
                "{} committed, {} failed",
                summary::counted(totals.runs, "run"),
                totals.failed
            ),
        );
        totals
    }

    /// Returns only under `--once`, or if it cannot begin.
    pub async fn run(&self, writer: &Writer, output: Output) -> Result<()> {
        self.refuse_cycles(writer).await?;
        writer.migrate().await?;
        let mut subscribers = Vec::new();
        for job in &self.jobs {
            let subscriber = writer
                .subscribe(job.name.as_deref().unwrap_or_default(), &job.on_update)
                .await?;
            if self.options.backfill {
                subscriber.backfill().await?;
            }
            subscribers.push(if self.options.once {
                subscriber.single_pass()
            } else {
                subscriber
            });
        }
        let (mut listener, mut complained) = (writer.listener(), false);
        loop {
            match self.round(&mut subscribers, output).await {
                Ok(true) => complained = false,
                Ok(false) if self.options.once => return Ok(()),
                Ok(false) => listener.wait(POLL).await,
                Err(error) if self.options.once || !error.is_retryable() => return Err(error),
                Err(error) => {
                    if !std::mem::replace(&mut complained, true) {
                        output.warn(format_args!(
                            "{}. Trying again every second",
                            error.message_with_flags()
                        ));
                    }
                    tokio::time::sleep(POLL).await;
                }
            }
        }
    }

    /// Gives each job one event, so that none starves another. Says whether there was any.
    async fn round(&self, subscribers: &mut [Subscriber], output: Output) -> Result<bool> {
        let mut any = false;
        for (job, subscriber) in self.jobs.iter().zip(subscribers) {
            let Some(mut claim) = subscriber.claim().await? else {
                continue;
            };
            any = true;
            let event = claim.event().clone();
            let result = match self.handle(job, &event, claim.batch()).await {
                Ok(()) => claim.commit().await,
                Err(error) => claim
                    .fail(&error.message_with_flags())
                    .await
                    .and(Err(error)),
            };
            let mut totals = self.totals.get();
            match result {
                Ok(reports) => {
                    totals.runs += 1;
                    output.narrate(summary::event(&event));
                    reports
                        .iter()
                        .flat_map(|report| report.warnings())
                        .for_each(|warning| output.warn(warning));
                    let writes = reports.iter().filter(|report| report.mode() != "view");
                    writes.for_each(|report| {
                        output.narrate(format_args!(
                            "  {}: {}",
                            report.table(),
                            summary::rows(report)
                        ))
                    });
                }
                // The event's presence settles it, so there is nothing to look into.
                Err(error) if error.kind() == ErrorKind::CommitUnknown && !self.options.once => {
                    output.warn(error.message_with_flags())
                }
                Err(error) => {
                    totals.failed += 1;
                    output.warn(format_args!(
                        "{} failed, and is kept: {}",
                        summary::event(&event),
                        error.message_with_flags()
                    ));
                }
            }
            self.totals.set(totals);
        }
        Ok(any)
    }

    async fn handle(&self, job: &Job, event: &Event, batch: &mut Batch) -> Result<()> {
        let mut variables = job.variables(&self.options.set)?;
        let plain = event.values().map(|(column, _)| (column, column));
        for (name, column) in plain.chain(
            job.run_mapping
                .iter()
                .map(|(name, column)| (&**name, &**column)),
        ) {
            let missing = || {
                invalid(format!(
                    "run_mapping reads {column}, which is no partition column of {}",
                    event.table()
                ))
            };
            let (_, value) = event
                .values()
                .find(|(other, _)| *other == column)
                .ok_or_else(missing)?;
            variables.set(&format!("run.{name}"), value)?;
            if let Some((_, end)) = event.ends().find(|(other, _)| *other == column) {
                variables.set(&format!("run.{name}_end"), end)?;
            }
        }
        job.write(batch, job.loads(&variables, |_, _| {})?).await?;
        job.define_views(batch, &variables).await
    }

    async fn refuse_cycles(&self, writer: &Writer) -> Result<()> {
        // For each job, the tables that it watches and those that it writes.
        let mut jobs: Vec<(&Job, Vec<String>, Vec<String>)> = Vec::new();
        for job in &self.jobs {
            let (variables, mut watched, mut written) =
                (job.variables(&self.options.set)?, Vec::new(), Vec::new());
            for table in &job.on_update {
                watched.push(writer.full_name(table).await?);
            }
            // A name that needs `run.` values cannot be known yet.
            for table in job
                .writes
                .iter()
                .filter_map(|(_, write)| variables.name(&write.table).ok())
            {
                written.push(writer.full_name(&table).await?);
            }
            jobs.push((job, watched, written));
        }
        // A job that nothing feeds, or that feeds nothing, is in no cycle.
        loop {
            let meet = |these: &[String], those: &[String]| {
                these.iter().any(|table| those.contains(table))
            };
            let outside = jobs.iter().position(|(_, watched, written)| {
                !(jobs.iter().any(|other| meet(watched, &other.2))
                    && jobs.iter().any(|other| meet(written, &other.1)))
            });
            match outside {
                Some(position) => drop(jobs.remove(position)),
                None if jobs.is_empty() => return Ok(()),
                None => {
                    let names: Vec<&str> = jobs
                        .iter()
                        .filter_map(|(job, ..)| job.name.as_deref())
                        .collect();
                    return Err(invalid(format!(
                        "these jobs form a cycle, and would run for ever: {}",
                        names.join(", ")
                    )));
                }
            }
        }
    }
}
