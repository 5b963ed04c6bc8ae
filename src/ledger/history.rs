//! Reads and prunes the recorded runs.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use futures_util::Stream;
use postgres_types::Type;

use crate::api::pages::{self, Page};
use crate::api::writer::Writer;
use crate::catalog;
use crate::driver::{Connection, Row};
use crate::error::{Error, Result};
use crate::plan::ledger::grant;
use crate::report::Report;
use crate::sql::fixed;
use crate::syntax::name::GivenName;

impl Writer {
    /// The recorded runs of one table or of all, oldest first. With no ledger there are none.
    /// For more than fit in memory, there is [`Writer::history_stream`].
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// for run in writer.history(Some("shop.orders")).await? {
    ///     println!("{:?} ended at {:?}", run.run_id(), run.finished_at());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) if `table` is no name, and
    /// [`Permission`](crate::ErrorKind::Permission), with the GRANT to give, if the role may not
    /// read them.
    pub async fn history(&self, table: Option<&str>) -> Result<Vec<Report>> {
        let runs = self.page_of_runs(table, Page::WHOLE).await?;
        Ok(runs.into_iter().map(|(_, report)| report).collect())
    }

    /// [`Writer::history`] as a stream, which holds a few hundred runs at a time. It keeps no
    /// connection while it waits, so a run that is recorded meanwhile may or may not be in it.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// use futures_util::TryStreamExt;
    ///
    /// let mut runs = writer.history_stream(Some("shop.orders"));
    /// while let Some(run) = runs.try_next().await? {
    ///     println!("{:?} ended at {:?}", run.run_id(), run.finished_at());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::history`], as its last item.
    pub fn history_stream<'a>(
        &'a self,
        table: Option<&'a str>,
    ) -> impl Stream<Item = Result<Report>> + Send + Unpin + 'a {
        Box::pin(pages::items(move |page| self.page_of_runs(table, page)))
    }

    /// Each run with its id in the ledger.
    async fn page_of_runs(&self, table: Option<&str>, page: Page) -> Result<Vec<(i64, Report)>> {
        let run = |row: &Row| {
            let finished_at = row
                .get::<DateTime<Utc>>(1)?
                .to_rfc3339_opts(SecondsFormat::Micros, true);
            let report = Report {
                finished_at: Some(finished_at),
                ..Report::read(row.get(0)?)?
            };
            Ok((row.get(2)?, report))
        };
        self.on_runs(table, "SELECT", async move |connection, table| {
            let params = [
                (&table as _, Type::TEXT),
                (&page.after as _, Type::INT8),
                (&page.limit as _, Type::INT8),
            ];
            let rows = connection
                .query(fixed!("ledger/history.sql"), &params)
                .await?;
            rows.iter().map(run).collect()
        })
        .await
    }

    /// Forgets the runs of one table or of all that are older than `age`, and says how many those
    /// were. A run id that is forgotten can be applied again.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// let month = std::time::Duration::from_secs(30 * 24 * 3600);
    /// let forgotten = writer.prune_history(None, month).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) if `table` is no name, and
    /// [`Permission`](crate::ErrorKind::Permission), with the GRANT to give, if the role may not
    /// delete them.
    pub async fn prune_history(&self, table: Option<&str>, age: Duration) -> Result<u64> {
        let seconds = age.as_secs_f64();
        self.on_runs(table, "SELECT, DELETE", async move |connection, table| {
            let params = [(&table as _, Type::TEXT), (&seconds as _, Type::FLOAT8)];
            connection
                .execute(fixed!("ledger/prune.sql"), &params)
                .await
        })
        .await
    }

    /// Gives `work` the table's name as the ledger has it, unless there is no ledger.
    async fn on_runs<T: Default>(
        &self,
        table: Option<&str>,
        privileges: &str,
        work: impl AsyncFnOnce(Connection<'_>, Option<String>) -> Result<T>,
    ) -> Result<T> {
        let given = GivenName::parse(table.unwrap_or("pgwright.runs"))?;
        let transaction = self.begin().await?;
        let result = match catalog::look_up(transaction.connection(), &given, false).await {
            Ok(snapshot) if snapshot.ledger.runs => {
                let result = work(
                    transaction.connection(),
                    table.map(|_| snapshot.name.plainly()),
                )
                .await;
                result
                    .map_err(|error: Error| error.if_denied(&grant(privileges, "runs", &snapshot)))
            }
            other => other.map(|_| T::default()),
        };
        transaction.end(result).await
    }
}
