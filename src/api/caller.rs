//! A load's entry points for a transaction that the caller owns.

use crate::driver::public::Transaction;
#[cfg(feature = "sqlx")]
use crate::driver::{
    public::{Postgres, SqlxTransaction},
    sqlx::{queue::Queue, serve::serve},
};
use crate::error::Result;
use crate::execute::{Output, in_callers_transaction};
use crate::plan::explain::Plan;
use crate::report::Report;
use crate::request::load::Load;
use crate::source::Source;

impl Load {
    /// Writes inside your transaction, under a savepoint, and commits nothing. After an error the
    /// transaction is as it was, and still usable. If the future is dropped, the write is undone,
    /// unless its last statement was sent already. A part of it never stays.
    ///
    /// The write's locks last until you commit. If it adds a partition, one of them holds up the
    /// table's readers, so commit soon or make partitions ahead with
    /// [`Writer::ensure_partitions`](crate::Writer::ensure_partitions).
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(load: Load, mut transaction: tokio_postgres::Transaction<'_>) -> Result<(), Box<dyn std::error::Error>> {
    /// load.write_in(&mut transaction, Source::query("TABLE incoming", &[])).await?;
    /// transaction.commit().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::write`](crate::Writer::write). Above READ COMMITTED only append,
    /// upsert, insert-new and delete are allowed, and the other modes are
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions).
    pub async fn write_in<'a>(
        &self,
        transaction: &mut Transaction<'_>,
        source: impl Into<Source<'a>>,
    ) -> Result<Report> {
        let outcome = in_callers_transaction(
            (&*transaction).into(),
            self,
            Output::Report,
            &mut source.into().0,
        )
        .await?;
        Ok(outcome.report)
    }

    /// Like [`Load::write_in`], in a transaction of sqlx 0.8. It uses no other connection.
    ///
    /// If the future is dropped, nothing of the write can be committed. Your transaction may have
    /// failed by then, so drop it too.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # struct Order { id: i64 }
    /// # record!(Order { id });
    /// # async fn example(load: Load, pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
    /// let mut transaction = pool.begin().await?;
    /// let report = load.write_in_sqlx(&mut transaction, [Order { id: 1 }]).await?;
    /// transaction.commit().await?;
    /// assert_eq!(report.rows().read(), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Load::write_in`].
    #[cfg(feature = "sqlx")]
    pub async fn write_in_sqlx<'a>(
        &self,
        transaction: &mut SqlxTransaction<'_, Postgres>,
        source: impl Into<Source<'a>>,
    ) -> Result<Report> {
        let mut input = source.into().0;
        let write = |queue: Queue| async move {
            in_callers_transaction((&queue).into(), self, Output::Report, &mut input).await
        };
        Ok(serve(transaction, write).await?.report)
    }

    /// Like [`Writer::plan`](crate::Writer::plan), and it sees what your transaction has done so
    /// far.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(load: Load, mut transaction: tokio_postgres::Transaction<'_>) -> Result<()> {
    /// println!("{}", load.plan_in(&mut transaction, Source::query("TABLE incoming", &[])).await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Load::write_in`], except what only the table's own constraints would find.
    pub async fn plan_in<'a>(
        &self,
        transaction: &mut Transaction<'_>,
        source: impl Into<Source<'a>>,
    ) -> Result<Plan> {
        let outcome = in_callers_transaction(
            (&*transaction).into(),
            self,
            Output::Plan,
            &mut source.into().0,
        )
        .await?;
        Ok(outcome.plan.expect("planning makes a plan"))
    }

    /// Like [`Writer::script`](crate::Writer::script), and it sees what your transaction has done
    /// so far.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(load: Load, mut transaction: tokio_postgres::Transaction<'_>) -> Result<()> {
    /// let migration = load.script_in(&mut transaction, Source::query("TABLE incoming", &[])).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::script`](crate::Writer::script) and of [`Load::plan_in`].
    pub async fn script_in<'a>(
        &self,
        transaction: &mut Transaction<'_>,
        source: impl Into<Source<'a>>,
    ) -> Result<String> {
        let outcome = in_callers_transaction(
            (&*transaction).into(),
            self,
            Output::Script,
            &mut source.into().0,
        )
        .await?;
        Ok(outcome.script.expect("scripting makes a script"))
    }
}
