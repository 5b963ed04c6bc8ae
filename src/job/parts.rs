//! Runs the parts of a job in a batch: its own SQL, its writes, its views and its expiries.

use super::file::{Job, JobView};
use super::prepared::FilledWrite;
use super::stale::Skipped;
use super::tries::Tries;
use crate::api::batch::Batch;
use crate::error::{Error, Result};
use crate::report::{Report, Status};
use crate::request::variables::Variables;

/// What has come of the writes in one transaction.
#[derive(Default)]
pub(super) struct Effects {
    writes: usize,
    /// Those that [have no effect](has_no_effect), and among them those that were applied before.
    idle: usize,
    applied_before: usize,
}

impl Job {
    /// The first thing in each try. [`Job::end`] is the last before the commit.
    pub(super) async fn begin(
        &self,
        batch: &mut Batch,
        variables: &Variables,
        tries: &Tries,
    ) -> Result<Effects> {
        batch.leave_failures_to_job();
        tries.restarts.keep_others_out(batch.session()).await?;
        let begun = self.own_hooks(variables)?.begin(batch.session()).await;
        begun.map_err(|error| error.at(self.path.display()))?;
        Ok(Effects::default())
    }

    pub(super) async fn run_writes(
        &self,
        batch: &mut Batch,
        writes: Vec<FilledWrite>,
        tries: &mut Tries,
        effects: &mut Effects,
    ) -> Result<()> {
        let mut skipped = Skipped::default();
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
            effects.writes += 1;
            effects.idle += usize::from(has_no_effect(&report));
            effects.applied_before += usize::from(report.status() == Status::AlreadyApplied);
        }
        Ok(())
    }

    /// The views, the job's `after`, the expiries and the gate. Readers wait from an expiry on, so
    /// those come as late as they can.
    pub(super) async fn end(
        &self,
        batch: &mut Batch,
        variables: &Variables,
        effects: Effects,
    ) -> Result<()> {
        let hooks = self.own_hooks(variables)?;
        let in_file = |error: Error| error.at(self.path.display());
        let is_idle = effects.writes > 0 && effects.idle == effects.writes;
        if is_idle {
            hooks.end(batch.session(), true).await.map_err(in_file)?;
        } else if effects.applied_before > 0 && !self.hooks.before.is_empty() {
            return Err(in_file(Error::invalid_options(
                "some writes are skipped as already applied, and the job's `before` may have removed \
                 their rows. Move it into the writes that need it, or give the job another run id",
            )));
        }
        for view in &self.views {
            let defined = define_view(batch, view, variables).await;
            defined.map_err(|error| self.at_line(view.line, error))?;
        }
        if !is_idle {
            hooks.end(batch.session(), false).await.map_err(in_file)?;
        }
        for expiry in &self.expiries {
            let located = |error| self.at_line(expiry.line, error);
            let filled = expiry.filled(variables).map_err(located)?;
            batch.expire(&filled).await.map_err(located)?;
        }
        batch.pass_gate().await
    }
}

async fn run_write(batch: &mut Batch, write: FilledWrite, skipped: &Skipped) -> Result<Report> {
    write.hooks.begin(batch.session()).await?;
    let read_before = skipped.read(batch.session()).await?;
    let report = batch.write(&write.load, write.source).await?;
    skipped
        .check(batch.session(), &write.sql, &read_before, &report)
        .await?;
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
