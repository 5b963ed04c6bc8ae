//! Runs a job's writes and views in a batch, for one set of values.

use super::file::{Job, JobView};
use super::options::WriteOptions;
use crate::api::batch::Batch;
use crate::error::Result;
use crate::execute::BatchRestarts;
use crate::request::load::Load;
use crate::request::variables::Variables;
use crate::source::Source;

/// A write whose templates are filled in, and whose options have been checked.
pub(super) struct FilledWrite {
    pub line: usize,
    pub load: Load,
    pub source: Source<'static>,
    pub reads_pipe: bool,
}

impl Job {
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
                .filled(variables, self.folder())
                .map_err(located)?;
            adjust(position, &mut options);
            prepared.push(FilledWrite {
                line: write.line,
                load: options.load().map_err(located)?,
                source: options.source().map_err(located)?,
                reads_pipe: options.reads_pipe(),
            });
        }
        Ok(prepared)
    }

    pub(super) async fn run_writes(
        &self,
        batch: &mut Batch,
        writes: Vec<FilledWrite>,
        restarts: &mut BatchRestarts,
    ) -> Result<()> {
        for write in writes {
            if write.reads_pipe {
                restarts.forbid();
            }
            restarts.wait_at_most(write.load.lock_timeout);
            let written = batch.write(&write.load, write.source).await;
            written.map_err(|error| self.at_line(write.line, error))?;
        }
        Ok(())
    }

    pub(super) async fn define_views(
        &self,
        batch: &mut Batch,
        variables: &Variables,
    ) -> Result<()> {
        for view in &self.views {
            let defined = define_view(batch, view, variables).await;
            defined.map_err(|error| self.at_line(view.line, error))?;
        }
        Ok(())
    }
}

async fn define_view(batch: &mut Batch, view: &JobView, variables: &Variables) -> Result<()> {
    let name = variables.name(&view.name)?;
    let query = variables.sql(&view.query)?;
    batch.view(&name, &query).await?;
    Ok(())
}
