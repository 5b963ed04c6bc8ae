//! Refuses a write that reads a table whose own write a run id has skipped.
//!
//! Such a table holds what its last write left, which may be another day's rows. Only the server knows
//! what a query reads, through its views too, and its locks tell.

use postgres_types::Type;

use crate::error::{Error, Result};
use crate::execute::Session;
use crate::report::{Report, Status};
use crate::sql::fixed;

/// The tables whose writes were skipped, among those for one set of values.
#[derive(Default)]
pub(super) struct Skipped(Vec<String>);

impl Skipped {
    pub fn note(&mut self, report: &Report) {
        if report.status() == Status::AlreadyApplied {
            self.0.push(report.table().to_owned());
        }
    }

    /// Those of them that the transaction has read so far.
    pub async fn read(&self, session: Session<'_>) -> Result<Vec<String>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let params = [(&self.0 as _, Type::TEXT_ARRAY)];
        let rows = session
            .connection
            .query(fixed!("catalog/tables_read.sql"), &params)
            .await?;
        rows.iter().map(|row| row.get(0)).collect()
    }

    /// For after a write of a query's rows. `before` is what [`Skipped::read`] gave before it.
    pub async fn check(
        &self,
        session: Session<'_>,
        before: &[String],
        report: &Report,
    ) -> Result<()> {
        if report.status() == Status::AlreadyApplied {
            return Ok(());
        }
        let read = self.read(session).await?;
        let is_stale = |table: &&String| !before.contains(table) && *table != report.table();
        let Some(table) = read.iter().find(is_stale) else {
            return Ok(());
        };
        Err(Error::invalid_options(format!(
            "this write reads {table}, whose own write is skipped as already applied, so that it \
             may hold the rows of another run. Give the job another run id, or run this write in a \
             job of its own"
        )))
    }
}
