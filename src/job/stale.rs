//! Refuses a write that reads a table whose own write a run id has skipped.
//!
//! Such a table holds what its last write left, which may be another day's rows. Only the server knows
//! what a query reads, through its views too, and its locks tell. Of a table that was locked
//! already they tell nothing, and then its name in the SQL has to do.

use postgres_types::Type;

use crate::error::{Error, Result};
use crate::execute::Session;
use crate::report::{Report, Status};
use crate::sql::fixed;
use crate::syntax::lexer;
use crate::syntax::name::GivenName;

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

    /// For after a write with this `sql` of the user's. `before` is what [`Skipped::read`] gave before it.
    pub async fn check(
        &self,
        session: Session<'_>,
        sql: &[String],
        before: &[String],
        report: &Report,
    ) -> Result<()> {
        if sql.is_empty() || report.status() == Status::AlreadyApplied {
            return Ok(());
        }
        let read = self.read(session).await?;
        let is_read = |table: &&String| {
            if !before.contains(table) && *table != report.table() {
                return read.contains(table);
            }
            let is_named = |name: GivenName| {
                sql.iter()
                    .any(|sql| lexer::mentions(sql, name.name.as_str()))
            };
            GivenName::parse(table).is_ok_and(is_named)
        };
        let Some(table) = self.0.iter().find(is_read) else {
            return Ok(());
        };
        Err(Error::invalid_options(format!(
            "this write reads {table}, whose own write is skipped as already applied, so that it \
             may hold the rows of another run. Give the job another run id, or run this write in a \
             job of its own"
        )))
    }
}
