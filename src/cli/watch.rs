//! The command `watch`.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use pgwright::{ErrorKind, Job, Result, WatchNotice, Watcher, Writer};
use serde::Serialize;

use crate::escape::printable;
use crate::output::Output;
use crate::summary;
use crate::text::counted;
use crate::values::Assignment;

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

pub struct WatchCommand {
    watcher: Watcher,
    once: bool,
    /// These are kept outside the future of `run`, because a signal drops that.
    runs: Cell<u64>,
    failed: Cell<u64>,
}

#[derive(Serialize)]
struct Totals {
    runs: u64,
    failed: u64,
}

impl WatchCommand {
    pub fn new(options: WatchOptions) -> Result<Self> {
        let mut jobs = Vec::new();
        for path in &options.jobs {
            let mut job = Job::read(path)?;
            for given in &options.set {
                job.set(&given.name, Some(&given.value))?;
            }
            jobs.push(job);
        }
        let mut watcher = Watcher::new(jobs)?;
        if options.once {
            watcher = watcher.once();
        }
        if options.backfill {
            watcher = watcher.backfill();
        }
        Ok(Self {
            watcher,
            once: options.once,
            runs: Cell::new(0),
            failed: Cell::new(0),
        })
    }

    pub fn is_once(&self) -> bool {
        self.once
    }

    pub fn any_failed(&self) -> bool {
        self.failed.get() > 0
    }

    /// Returns only under `--once`, or if it cannot go on.
    pub async fn run(&self, writer: &Writer, output: Output) -> Result<()> {
        self.watcher
            .run(writer, |notice| self.log(notice, output))
            .await
    }

    pub fn print_totals(&self, output: Output) {
        let runs = self.runs.get();
        let failed = self.failed.get();
        let text = format!("{} committed, {failed} failed", counted(runs, "run"));
        output.outcome(&Totals { runs, failed }, text);
    }

    fn log(&self, notice: WatchNotice<'_>, output: Output) {
        let now = summary::instant(SystemTime::now());
        match notice {
            WatchNotice::Committed { event, reports, .. } => {
                self.runs.update(|runs| runs + 1);
                output.narrate(format_args!("{now}  {}", summary::event(event)));
                for report in reports {
                    output.warn_all(report.warnings());
                }
                for write in reports.iter().filter(|report| !summary::is_view(report)) {
                    let table = printable(write.table());
                    output.narrate(format_args!("  {table}: {}", summary::rows(write)));
                }
            }
            // If the job did not commit, its event is still there and will run again. So this is no
            // failure.
            WatchNotice::Failed { error, .. }
                if error.kind() == ErrorKind::CommitUnknown && !self.once =>
            {
                output.warn(format_args!("{now}  {}", error.message_with_flags()));
            }
            WatchNotice::Failed { event, error, .. } => {
                self.failed.update(|failed| failed + 1);
                let event = summary::event(event);
                let error = error.message_with_flags();
                output.warn(format_args!("{now}  {event} failed, and is kept: {error}"));
            }
            WatchNotice::Retrying { error, .. } => {
                let error = error.message_with_flags();
                output.warn(format_args!("{now}  {error}. Trying again every second"));
            }
            _ => {}
        }
    }
}
