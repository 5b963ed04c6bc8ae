//! Reads and prunes the recorded runs.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use futures_util::{Stream, StreamExt};
use postgres_types::Type;

use super::RunFilter;
use crate::api::pages::{self, Page};
use crate::api::writer::Writer;
use crate::catalog;
use crate::driver::{Connection, Row};
use crate::error::{Error, Result};
use crate::plan::ledger::grant;
use crate::report::Report;
use crate::sql::{PruneRuns, ReadRuns};
use crate::syntax::name::GivenName;

/// The ledger's tables of runs.
const RUNS: &str = "runs";
const FAILURES: &str = "failures";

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
        let runs = self.page_of_runs(RunFilter::of(table), Page::WHOLE).await?;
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
        self.find_runs(RunFilter::of(table))
    }

    /// [`Writer::history_stream`] for just some runs, or for those that have failed.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// use futures_util::TryStreamExt;
    ///
    /// let mut failures = writer.find_runs(RunFilter::new().failed().limit(10));
    /// while let Some(run) = failures.try_next().await? {
    ///     println!("{}: {:?}", run.table(), run.error());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::history`], as its last item.
    pub fn find_runs(
        &self,
        filter: RunFilter,
    ) -> impl Stream<Item = Result<Report>> + Send + Unpin + '_ {
        // With a limit of 0, an error must still get through.
        let most = filter.limit.map_or(usize::MAX, |limit| limit.max(1));
        Box::pin(pages::items(move |page| self.page_of_runs(filter.clone(), page)).take(most))
    }

    /// Each run with its id in the ledger.
    async fn page_of_runs(&self, filter: RunFilter, page: Page) -> Result<Vec<(i64, Report)>> {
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
        let log = if filter.failed { FAILURES } else { RUNS };
        let table = filter.table.clone();
        self.on_log(
            log,
            table.as_deref(),
            "SELECT",
            async move |connection, table| {
                let mut page = page;
                if let Some(limit) = filter.limit.filter(|_| page.after == Page::WHOLE.after) {
                    let latest = Page {
                        limit: Some(limit.try_into().unwrap_or(i64::MAX - 1)),
                        ..page
                    };
                    let before = read(connection, log, &table, &filter, latest, true).await?;
                    page.after = before.first().map_or(Ok(page.after), |row| row.get(2))?;
                }
                let rows = read(connection, log, &table, &filter, page, false).await?;
                rows.iter().map(run).collect()
            },
        )
        .await
    }

    /// Forgets the runs of one table or of all that are older than `age`, failed ones too, and says
    /// how many those were. A run id that is forgotten can be applied again.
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
        let mut pruned = 0;
        for log in [RUNS, FAILURES] {
            let pruning = self.on_log(
                log,
                table,
                "SELECT, DELETE",
                async move |connection, table| {
                    let params = [(&table as _, Type::TEXT), (&seconds as _, Type::FLOAT8)];
                    connection
                        .execute(&PruneRuns { log }.to_string(), &params)
                        .await
                },
            );
            pruned += pruning.await?;
        }
        Ok(pruned)
    }

    /// Gives `work` the table's name as the ledger has it, unless the ledger lacks this `log`.
    async fn on_log<T: Default>(
        &self,
        log: &str,
        table: Option<&str>,
        privileges: &str,
        work: impl AsyncFnOnce(Connection<'_>, Option<String>) -> Result<T>,
    ) -> Result<T> {
        let given = GivenName::parse(table.unwrap_or("pgwright.runs"))?;
        let transaction = self.begin().await?;
        let result = match catalog::look_up(transaction.connection(), &given, false).await {
            Ok(snapshot) if snapshot.ledger.failures || (snapshot.ledger.runs && log == RUNS) => {
                let result = work(
                    transaction.connection(),
                    table.map(|_| snapshot.name.plainly()),
                )
                .await;
                result.map_err(|error: Error| error.if_denied(&grant(privileges, log, &snapshot)))
            }
            other => other.map(|_| T::default()),
        };
        transaction.end(result).await
    }
}

/// A page of runs. If they come `newest_first`, it is only the one that follows that page.
async fn read(
    connection: Connection<'_>,
    log: &str,
    table: &Option<String>,
    filter: &RunFilter,
    page: Page,
    newest_first: bool,
) -> Result<Vec<Row>> {
    let seconds = filter.within.map(|age| age.as_secs_f64());
    let params = [
        (table as _, Type::TEXT),
        (&page.after as _, Type::INT8),
        (&page.limit as _, Type::INT8),
        (&filter.job as _, Type::TEXT),
        (&seconds as _, Type::FLOAT8),
        (&filter.since as _, Type::TIMESTAMPTZ),
    ];
    let sql = ReadRuns { log, newest_first }.to_string();
    connection.query(&sql, &params).await
}
