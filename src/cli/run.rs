//! The command `run`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use pgwright::{Job, JobRun, Plan, Report, Result, Status, Writer};
use serde::Serialize;

use crate::escape::printable;
use crate::output::Output;
use crate::progress::with_progress;
use crate::summary;
use crate::text::counted;
use crate::values::{Assignment, NamedRange};

#[derive(Debug, Args)]
pub struct RunOptions {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    job: PathBuf,

    /// Give run.NAME or vars.NAME a value. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Assignment>,

    /// Run the job for each day or whole number, both ends included, in one transaction
    #[arg(long, value_name = "NAME=FROM..TO")]
    each: Option<NamedRange>,

    /// Commit after each value. With --run-id, a rerun goes on where the last one stopped
    #[arg(long, requires = "each", conflicts_with_all = ["plan", "dry_run"])]
    commit_each: bool,

    /// Apply each write once, for each value of --each
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,

    /// Show what each write would run, for the first value of --each. Changes nothing
    #[arg(long, conflicts_with = "dry_run")]
    plan: bool,

    /// Do the whole job and roll it back, for exact counts
    #[arg(long)]
    dry_run: bool,
}

pub struct RunCommand {
    run: JobRun,
    only_plan: bool,
    each: Option<NamedRange>,
    commits_each: bool,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "planned")]
struct Planned {
    writes: Vec<Plan>,
}

impl RunCommand {
    pub fn new(options: RunOptions) -> Result<Self> {
        let mut job = Job::read(&options.job)?;
        for given in &options.set {
            job.set(&given.name, Some(&given.value))?;
        }
        let mut run = JobRun::new(job);
        if let Some(each) = &options.each {
            run = run.each(&each.name, &each.values);
        }
        if options.commit_each {
            run = run.commit_each();
        }
        if let Some(id) = options.run_id {
            run = run.run_id(id);
        }
        if options.dry_run {
            run = run.dry_run();
        }
        run.check()?;
        Ok(Self {
            run,
            only_plan: options.plan,
            each: options.each,
            commits_each: options.commit_each,
        })
    }

    pub async fn run(&self, writer: &Writer, output: Output) -> Result<()> {
        output.warn_all(&self.run.warnings());
        if self.only_plan {
            return self.plan(writer, output).await;
        }
        let mut running = self.run.start(writer).await?;
        let mut given = HashSet::new();
        let mut positions = 0..;
        while let Some(reports) = with_progress(running.next_transaction()).await? {
            let beginnings = self.first_of_each_value(reports);
            for (at, report) in reports.iter().enumerate() {
                if let Some(each) = &self.each
                    && beginnings.contains(&at)
                {
                    let heading = each.heading(positions.next().unwrap_or_default());
                    output.narrate(printable(&heading));
                }
                // A backfill would repeat a warning about its table for each value.
                for warning in report.warnings() {
                    if given.insert(warning.clone()) {
                        output.warn(warning);
                    }
                }
                output.narrate(summary::report(report));
            }
        }
        let report = running.into_report();
        let path = printable(&self.run.job().path().to_string_lossy());
        let writes = counted(report.writes().len() as u64, "write");
        let ending = match report.status() {
            Status::RolledBack => "rolled back",
            _ => "done",
        };
        output.outcome(&report, format!("{path}: {writes} {ending}"));
        Ok(())
    }

    /// Among the reports of one transaction, where those for each of a backfill's values begin.
    fn first_of_each_value(&self, reports: &[Report]) -> HashSet<usize> {
        let values = match &self.each {
            Some(each) if !self.commits_each => each.values.len(),
            _ => 1,
        };
        let is_write = |report: &&Report| !summary::is_view(report) && !summary::is_expiry(report);
        let writes = reports.iter().filter(is_write).count();
        (0..writes).step_by((writes / values).max(1)).collect()
    }

    async fn plan(&self, writer: &Writer, output: Output) -> Result<()> {
        let writes = self.run.plan(writer).await?;
        for plan in &writes {
            output.warn_all(plan.warnings());
        }
        let texts: Vec<String> = writes.iter().map(Plan::to_string).collect();
        output.answer(&Planned { writes }, texts.join("\n\n"))
    }
}
