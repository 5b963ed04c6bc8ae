//! Several writes in one transaction.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::execute::{self, OwnTransaction, Session, Write};
use crate::plan::{Goal, Host, citus, settings};
use crate::report::{Report, Status};
use crate::request::bulk::Bulk;
use crate::request::load::{DEFAULT_LOCK_TIMEOUT, Load};
use crate::request::schema::Schema;
use crate::request::target::Target;
use crate::source::{Input, Source};
use crate::sql::fixed;
use crate::syntax::name::TableName;

/// Writes to any number of tables that commit together. Dropping it rolls them all back.
///
/// A table's pre-load flag is applied once, by the first write that has one. A write that fails is
/// undone by itself, and the batch stays usable.
///
/// ```no_run
/// # use pgwright::{Load, Source, Writer};
/// # async fn example(writer: Writer, orders: Load, totals: Load) -> pgwright::Result<()> {
/// let mut batch = writer.batch().await?;
/// batch.write(&orders, Source::query("TABLE incoming", &[])).await?;
/// batch.write(&totals, Source::query("SELECT dt, count(*) FROM orders GROUP BY dt", &[])).await?;
/// batch.client().execute("DELETE FROM incoming", &[]).await?;
/// let reports = batch.commit().await?;
/// # Ok(()) }
/// ```
#[must_use = "a batch that is dropped rolls back"]
pub struct Batch {
    transaction: OwnTransaction,
    bulk: Bulk,
    reloaded: HashSet<TableName>,
    gate: BTreeSet<TableName>,
    /// The shortest lock timeout among the writes that need the gate.
    patience: Duration,
    reports: Vec<Report>,
    /// The positions of the reports whose writes reached other nodes.
    distributed: Vec<usize>,
    /// Set while a call runs, so it stays set if that call's future is dropped.
    busy: bool,
    dry_run: bool,
}

impl Batch {
    pub(crate) fn new(transaction: OwnTransaction, bulk: Bulk) -> Self {
        let (reloaded, gate, reports, distributed) = Default::default();
        Self {
            transaction,
            bulk,
            reloaded,
            gate,
            patience: Duration::MAX,
            reports,
            distributed,
            busy: false,
            dry_run: false,
        }
    }

    /// Makes [`Batch::commit`] check deferred constraints and then roll back. Unlike dry runs of their own,
    /// the writes see each other's rows.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer, load: Load) -> Result<()> {
    /// let mut batch = writer.batch().await?.dry_run();
    /// batch.write(&load, Source::query("TABLE incoming", &[])).await?;
    /// assert_eq!(batch.commit().await?[0].status(), Status::RolledBack);
    /// # Ok(()) }
    /// ```
    pub fn dry_run(self) -> Self {
        Self {
            dry_run: true,
            ..self
        }
    }

    /// Like [`Writer::write`](crate::Writer::write), with the status [`Pending`](Status::Pending).
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(load: Load, mut batch: Batch) -> Result<()> {
    /// let report = batch.write(&load, Source::query("TABLE incoming", &[])).await?;
    /// assert_eq!(report.status(), Status::Pending);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::write`](crate::Writer::write).
    pub async fn write<'a>(
        &mut self,
        load: &Load,
        source: impl Into<Source<'a>>,
    ) -> Result<Report> {
        self.run(load, Goal::Rows, source.into().0).await
    }

    /// Like [`Writer::ensure_table`](crate::Writer::ensure_table). The first write does this anyway.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(load: Load, mut batch: Batch) -> Result<()> {
    /// let schema = Schema::new([("id", "bigint"), ("dt", "date")]);
    /// batch.ensure_table(&load, &schema).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of a write with no rows.
    pub async fn ensure_table(&mut self, load: &Load, schema: &Schema) -> Result<Report> {
        self.run(load, Goal::Table, Input::Columns(schema.0.clone()))
            .await
    }

    /// Like [`Writer::ensure_partitions`](crate::Writer::ensure_partitions).
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut batch: Batch, target: Target) -> Result<()> {
    /// batch.ensure_partitions(&target, Source::query("TABLE incoming", &[])).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::ensure_partitions`](crate::Writer::ensure_partitions).
    pub async fn ensure_partitions<'a>(
        &mut self,
        target: &Target,
        source: impl Into<Source<'a>>,
    ) -> Result<Report> {
        self.run(
            &Load::for_partitions(target),
            Goal::Partitions,
            source.into().0,
        )
        .await
    }

    /// Like [`Writer::view`](crate::Writer::view).
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut batch: Batch) -> Result<()> {
    /// batch.view("shop.latest", "SELECT * FROM shop.orders ORDER BY dt DESC LIMIT 10").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::view`](crate::Writer::view).
    pub async fn view(&mut self, name: &str, query: &str) -> Result<Report> {
        self.enter()?;
        let report = execute::view(
            &mut Session::new(self.client(), DEFAULT_LOCK_TIMEOUT),
            name,
            query,
        )
        .await;
        self.busy = false;
        self.reports.extend(report.as_ref().ok().cloned());
        report.map_err(explain)
    }

    /// The batch's connection, for statements of your own in its transaction. Do not end the
    /// transaction with it. If one of them fails, so does the commit.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut batch: Batch) -> Result<()> {
    /// batch.client().execute("UPDATE offsets SET next = $1", &[&42_i64]).await?;
    /// # Ok(()) }
    /// ```
    pub fn client(&self) -> &tokio_postgres::Client {
        self.transaction.client()
    }

    /// Commits, and returns the report of each call that succeeded, in order.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut batch: Batch) -> Result<()> {
    /// for report in batch.commit().await? {
    ///     println!("{} is written", report.table());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::write`](crate::Writer::write). Unless it is `CommitUnknown`, nothing was written.
    pub async fn commit(mut self) -> Result<Vec<Report>> {
        self.enter()?;
        if self.dry_run {
            let checked = self
                .client()
                .batch_execute(fixed!("session/check_constraints.sql"))
                .await;
            self.busy = false;
            let reports = self.rollback().await;
            return checked
                .map(|()| reports)
                .map_err(|error| explain(error.into()));
        }
        let passed = match self.gate.into_iter().collect::<Vec<_>>() {
            tables if tables.is_empty() => Ok(()),
            tables => self.transaction.gate(tables, self.patience).await,
        };
        let ((), doubt) = self
            .transaction
            .end_everywhere(passed, !self.distributed.is_empty())
            .await
            .map_err(explain)?;
        self.distributed
            .iter()
            .for_each(|at| self.reports[*at].warnings.extend(doubt.clone()));
        Ok(self.reports.into_iter().map(Report::committed).collect())
    }

    /// Undoes every write, and returns their reports.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut batch: Batch) -> Result<()> {
    /// let undone = batch.rollback().await;
    /// # Ok(()) }
    /// ```
    pub async fn rollback(self) -> Vec<Report> {
        if !self.busy {
            self.transaction.rollback().await;
        }
        self.reports
            .into_iter()
            .map(|report| report.ended(Status::RolledBack))
            .collect()
    }

    fn enter(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.busy, true) {
            let message = "an earlier call on this batch was dropped half way, so it can only roll back. Begin a new one";
            return Err(Error::new(ErrorKind::InvalidOptions, message));
        }
        Ok(())
    }

    async fn run(&mut self, load: &Load, goal: Goal, mut input: Input<'_>) -> Result<Report> {
        self.enter()?;
        let write = Write {
            bulk: self.bulk,
            load,
            goal,
            host: Host::Batch,
            version: self.transaction.version,
            dry_run: self.dry_run || load.dry_run,
            reloaded: &self.reloaded,
            may_repeat: false,
        };
        let mut session = self.transaction.session(load.lock_timeout);
        let mut outcome = match session
            .set(&settings::of(Host::Batch, load.lock_timeout))
            .await
        {
            Ok(()) => write.run(&mut session, &mut input).await,
            Err(error) => Err(error),
        };
        // Views, the user's statements and the commit must not inherit one write's timeout, nor its weaker locks on Citus.
        let mut usual = session
            .before_citus
            .take()
            .map(citus::between_writes)
            .unwrap_or_default();
        if load.lock_timeout != DEFAULT_LOCK_TIMEOUT {
            usual.insert(0, settings::lock_timeout(DEFAULT_LOCK_TIMEOUT));
        }
        if !usual.is_empty() {
            let restored = session.set(&usual).await;
            outcome = outcome.and_then(|outcome| restored.map(|()| outcome));
        }
        self.busy = false;
        let outcome = outcome.map_err(explain)?;
        if !load.dry_run {
            self.reloaded
                .extend(load.target.reloads().then_some(outcome.table));
            if !outcome.gate.is_empty() {
                self.patience = self.patience.min(load.lock_timeout);
            }
            self.gate.retain(|table| !outcome.dropped.contains(table));
            self.gate.extend(outcome.gate);
            self.distributed
                .extend(outcome.spans_nodes.then_some(self.reports.len()));
        }
        self.reports.push(outcome.report.clone());
        Ok(outcome.report)
    }
}

/// Our own failures are undone to a savepoint, so only a statement of the user's aborts the transaction.
fn explain(error: Error) -> Error {
    if error.code() != "25P02" {
        return error;
    }
    let message = "a statement run on Batch::client failed, so nothing in this batch can commit. Begin a new one";
    error.restated(ErrorKind::Database, message.to_owned())
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("reports", &self.reports)
            .finish_non_exhaustive()
    }
}
