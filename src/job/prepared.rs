//! Runs the parts of a job in a batch, for one set of values.

use std::time::Instant;

use super::file::{Job, JobView};
use super::hooks::FilledHooks;
use super::options::WriteOptions;
use super::stale::Skipped;
use crate::api::batch::Batch;
use crate::error::{Error, Result};
use crate::execute::BatchRestarts;
use crate::plan::ledger::AttemptedRun;
use crate::report::{Report, RunOrigin, Status};
use crate::request::load::Load;
use crate::request::variables::Variables;
use crate::source::Source;
use crate::syntax::name::{GivenName, Ident};

/// A write whose templates are filled in, and whose options have been checked.
pub(super) struct FilledWrite {
    pub line: usize,
    pub load: Load,
    pub source: Source<'static>,
    reads_pipe: bool,
    has_query: bool,
    hooks: FilledHooks,
}

/// One transaction of a job, through all its tries.
pub(super) struct Tries {
    pub restarts: BatchRestarts,
    pub origin: RunOrigin,
    /// What to record if it fails: the write that it has come to.
    pub run: AttemptedRun,
}

impl Job {
    /// `variables` and `run_id` serve to name a failure that comes before any write.
    pub(super) fn tries(
        &self,
        origin: RunOrigin,
        variables: &Variables,
        run_id: Option<String>,
    ) -> Tries {
        let writes = self
            .writes
            .iter()
            .map(|write| (&write.options.table, write.options.mode.as_str()));
        let views = self.views.iter().map(|view| (&view.name, "view"));
        let expiries = self.expiries.iter().map(|expiry| (&expiry.table, "expire"));
        let first = writes.chain(views).chain(expiries).next();
        let (table, mode) = first.expect("a job has something to run");
        let filled = variables
            .name(table)
            .and_then(|name| GivenName::parse(&name));
        let run = AttemptedRun {
            table: filled.unwrap_or_else(|_| GivenName {
                schema: None,
                name: Ident::new(table),
            }),
            report: Report {
                run_id,
                origin: origin.clone(),
                ..Report::new(String::new(), mode)
            },
            started: Instant::now(),
        };
        Tries {
            restarts: BatchRestarts::default(),
            origin,
            run,
        }
    }

    /// Prepares every write before any runs, so that a fault in the last one costs no work.
    /// `adjust` gets each write's position and its filled options.
    pub(super) fn prepare(
        &self,
        variables: &Variables,
        mut adjust: impl FnMut(usize, &mut WriteOptions),
    ) -> Result<Vec<FilledWrite>> {
        let mut prepared = Vec::new();
        for (position, write) in self.writes.iter().enumerate() {
            let located = |error| self.at_line(write.line, error);
            let mut options = write
                .options
                .filled_unchecked(variables, self.folder())
                .map_err(located)?;
            adjust(position, &mut options);
            prepared.push(FilledWrite {
                line: write.line,
                load: options.load().map_err(located)?,
                source: options.source().map_err(located)?,
                reads_pipe: options.reads_pipe(),
                has_query: options.has_query(),
                hooks: write.hooks.filled(variables).map_err(located)?,
            });
        }
        for expiry in &self.expiries {
            let filled = expiry.filled(variables);
            filled
                .map(drop)
                .map_err(|error| self.at_line(expiry.line, error))?;
        }
        self.own_hooks(variables)?;
        Ok(prepared)
    }

    /// The first thing in each try. [`Job::end`] is the last before the commit.
    pub(super) async fn begin(
        &self,
        batch: &mut Batch,
        variables: &Variables,
        tries: &Tries,
    ) -> Result<()> {
        batch.leave_failures_to_job();
        tries.restarts.keep_others_out(batch.session()).await?;
        let begun = self.own_hooks(variables)?.begin(batch.session()).await;
        begun.map_err(|error| error.at(self.path.display()))
    }

    /// Returns whether there are writes, and none of them [has an effect](has_no_effect).
    pub(super) async fn run_writes(
        &self,
        batch: &mut Batch,
        writes: Vec<FilledWrite>,
        tries: &mut Tries,
    ) -> Result<bool> {
        let mut skipped = Skipped::default();
        let mut has_written_nothing = !writes.is_empty();
        for mut write in writes {
            if write.reads_pipe {
                tries.restarts.forbid();
            }
            tries.restarts.wait_at_most(write.load.lock_timeout);
            write.load.origin = tries.origin.clone();
            tries.run.table = write.load.target.name.clone();
            tries.run.report = write.load.blank_report(String::new());
            let line = write.line;
            let written = run_write(batch, write, &skipped).await;
            let report = written.map_err(|error| self.at_line(line, error))?;
            skipped.note(&report);
            has_written_nothing &= has_no_effect(&report);
        }
        Ok(has_written_nothing)
    }

    /// The views, the job's `after`, the expiries and the gate. Readers wait from an expiry on, so
    /// those come as late as they can.
    pub(super) async fn end(
        &self,
        batch: &mut Batch,
        variables: &Variables,
        has_written_nothing: bool,
    ) -> Result<()> {
        let hooks = self.own_hooks(variables)?;
        let in_file = |error: Error| error.at(self.path.display());
        if has_written_nothing {
            hooks.end(batch.session(), true).await.map_err(in_file)?;
        }
        for view in &self.views {
            let defined = define_view(batch, view, variables).await;
            defined.map_err(|error| self.at_line(view.line, error))?;
        }
        if !has_written_nothing {
            hooks.end(batch.session(), false).await.map_err(in_file)?;
        }
        for expiry in &self.expiries {
            let located = |error| self.at_line(expiry.line, error);
            let filled = expiry.filled(variables).map_err(located)?;
            batch.expire(&filled).await.map_err(located)?;
        }
        batch.pass_gate().await
    }

    fn own_hooks(&self, variables: &Variables) -> Result<FilledHooks> {
        let filled = self.hooks.filled(variables);
        filled.map_err(|error| error.at(self.path.display()))
    }
}

async fn run_write(batch: &mut Batch, write: FilledWrite, skipped: &Skipped) -> Result<Report> {
    write.hooks.begin(batch.session()).await?;
    let read_before = skipped.read(batch.session()).await?;
    let report = batch.write(&write.load, write.source).await?;
    if write.has_query {
        skipped
            .check(batch.session(), &read_before, &report)
            .await?;
    }
    write
        .hooks
        .end(batch.session(), has_no_effect(&report))
        .await?;
    Ok(report)
}

/// Whether a write was applied before, was a dry run, or has found no new file.
fn has_no_effect(report: &Report) -> bool {
    report.status() != Status::Pending || report.files().is_some_and(|files| files.loaded() == 0)
}

async fn define_view(batch: &mut Batch, view: &JobView, variables: &Variables) -> Result<()> {
    let name = variables.name(&view.name)?;
    let query = variables.sql(&view.query)?;
    batch.view(&name, &query).await?;
    Ok(())
}
