//! Takes an event in the transaction that handles it, so that it takes effect exactly once.

use std::fmt::Display;

use postgres_types::Type;

use super::Event;
use crate::api::batch::Batch;
use crate::api::writer::Writer;

use crate::driver::is_outdated;
use crate::error::{ErrorKind, Result};
use crate::execute::Session;
use crate::report::Report;

use crate::sql::{Expr, fixed};

const SAVEPOINT: &str = "pgwright_claim";

/// One worker's view of a subscriber's events. Any number may work for the same subscriber.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer) -> Result<()> {
/// let subscriber = writer.subscribe("counter", ["shop.orders"]).await?;
/// assert_eq!(subscriber.tables(), ["shop.orders"]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Subscriber {
    writer: Writer,
    name: String,
    tables: Vec<String>,
    /// The last id claimed. Going on from there skips the dead rows of a long queue.
    cursor: i64,
    /// For a single pass: the events past the cursor that were claimed along with earlier ones.
    tried: Option<Vec<i64>>,
}

/// An event, and the batch that is to handle it. If this is dropped, the event stays as it was.
///
/// It stands for all the subscriber's waiting events of one partition, and its batch sees all their
/// writes. No other worker gets that partition until it ends.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(load: Load, mut claim: Claim) -> Result<()> {
/// println!("{} was written", claim.event().table());
/// claim.batch().write(&load, Source::query("TABLE incoming", &[])).await?;
/// claim.commit().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a claim that is dropped leaves its event waiting"]
pub struct Claim {
    writer: Writer,
    batch: Batch,
    event: Event,
    ids: Vec<i64>,
}

impl Subscriber {
    pub(super) fn new(writer: Writer, name: &str, tables: Vec<String>) -> Self {
        Self {
            writer,
            name: name.to_owned(),
            tables,
            cursor: 0,
            tried: None,
        }
    }

    /// Its tables, each as [`Writer::full_name`] gives it.
    pub fn tables(&self) -> &[String] {
        &self.tables
    }

    /// Makes [`Subscriber::claim`] give each event at most once, whether or not it is due.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut subscriber: Subscriber) -> Result<()> {
    /// let mut once = subscriber.single_pass();
    /// while let Some(claim) = once.claim().await? {
    ///     claim.fail(&"not today").await?;
    /// }
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn single_pass(self) -> Self {
        Self {
            tried: Some(Vec::new()),
            ..self
        }
    }

    /// Adds an event for each partition that its tables have now, and says how many.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut subscriber: Subscriber) -> Result<()> {
    /// let added = subscriber.backfill().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Permission`](crate::ErrorKind::Permission) if the role may not add events.
    pub async fn backfill(&self) -> Result<u64> {
        let transaction = self.writer.begin().await?;
        let mut added = Ok(0);
        for table in &self.tables {
            if let Ok(so_far) = added {
                added = super::subscribe::backfill(transaction.session(), &self.name, table)
                    .await
                    .map(|more| so_far + more);
            }
        }
        transaction.end(added).await
    }

    /// The next event that is due and that no other worker has, if there is one.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut subscriber: Subscriber) -> Result<()> {
    /// while let Some(claim) = subscriber.claim().await? {
    ///     claim.commit().await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Connection`](crate::ErrorKind::Connection), or
    /// [`Permission`](crate::ErrorKind::Permission) if the role may not take events.
    pub async fn claim(&mut self) -> Result<Option<Claim>> {
        let batch = self.writer.batch().await?;
        let mut events = match self.take(batch.session()).await {
            Ok(events) if !events.is_empty() => events,
            none => {
                batch.rollback().await;
                return none.map(|_| None).map_err(|error| {
                    error.if_denied("A watcher needs SELECT, UPDATE and DELETE on pgwright.events")
                });
            }
        };
        events.sort_by_key(|event| event.id);
        let ids: Vec<i64> = events.iter().map(|event| event.id).collect();
        if let Some(tried) = &mut self.tried {
            tried.extend(&ids);
            tried.retain(|id| *id > self.cursor);
        }
        Ok(Some(Claim {
            writer: self.writer.clone(),
            batch,
            event: events.swap_remove(0),
            ids,
        }))
    }

    /// Rolls the claim back with no failure noted, and has its event come next.
    #[cfg(feature = "jobs")]
    pub(crate) async fn put_back(&mut self, claim: Claim) {
        claim.batch.rollback().await;
        self.cursor -= 1;
        if let Some(tried) = &mut self.tried {
            tried.retain(|id| !claim.ids.contains(id));
        }
    }

    /// Takes the next partition's events, also if the connection has lost its prepared statements.
    async fn take(&mut self, session: Session<'_>) -> Result<Vec<Event>> {
        match self.try_to_take(session).await {
            Err(error) if is_outdated(&error) => {
                session.undo(SAVEPOINT).await?;
                self.try_to_take(session).await
            }
            taken => taken,
        }
    }

    async fn try_to_take(&mut self, session: Session<'_>) -> Result<Vec<Event>> {
        let connection = session.connection;
        // A queue's statistics are always stale, and a sort would read all of it for each claim.
        // That leaves one way to run each statement, so it need be planned only once.
        let planning = [
            ("enable_sort", Expr::word("off")),
            ("enable_seqscan", Expr::word("off")),
            ("plan_cache_mode", Expr::word("force_generic_plan")),
        ];
        let usual = planning
            .each_ref()
            .map(|(name, _)| (*name, Expr::word("DEFAULT")));
        let mut may_wrap = self.tried.is_none() && self.cursor > 0;
        loop {
            let once = self.tried.is_some();
            let tried = self.tried.as_deref().unwrap_or_default();
            let params = [
                (&self.name as _, Type::TEXT),
                (&self.cursor as _, Type::INT8),
                (&once as _, Type::BOOL),
                (&tried as _, Type::INT8_ARRAY),
            ];
            let ((), (), found) = tokio::try_join!(
                biased;
                session.savepoint(SAVEPOINT),
                session.set(&planning),
                connection.query_kept(fixed!("events/next.sql"), &params)
            )?;
            let Some(next) = found.first() else {
                // Ids commit out of order, and failed events come due again.
                if std::mem::take(&mut may_wrap) {
                    self.cursor = 0;
                    session.release(SAVEPOINT).await?;
                    continue;
                }
                return Ok(Vec::new());
            };
            let table: &str = next.get(1)?;
            let values: &str = next.get(2)?;
            let ends: &str = next.get(3)?;
            let params = [
                (&self.name as _, Type::TEXT),
                (&table as _, Type::TEXT),
                (&values as _, Type::TEXT),
                (&ends as _, Type::TEXT),
            ];
            let (rows, (), ()) = tokio::try_join!(
                biased;
                connection.query_kept(fixed!("events/take.sql"), &params),
                session.set(&usual),
                session.release(SAVEPOINT)
            )?;
            self.cursor = next.get(0)?;
            // With none, another worker finished with them between our snapshot and our lock.
            if !rows.is_empty() {
                return rows.iter().map(Event::read).collect();
            }
        }
    }
}

impl Claim {
    /// The oldest of the events.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Where to write. It commits together with the event's removal.
    pub fn batch(&mut self) -> &mut Batch {
        &mut self.batch
    }

    /// Commits the batch and removes the event.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut claim: Claim) -> Result<()> {
    /// let reports = claim.commit().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Batch::commit`]. The event has then failed as by [`Claim::fail`].
    pub async fn commit(self) -> Result<Vec<Report>> {
        match self.batch.commit().await {
            Err(error) if error.kind() != ErrorKind::CommitUnknown => {
                // Without the note the event is only tried again sooner, and the caller needs the
                // first error.
                let message = error.message_with_flags().to_owned();
                let _ = note_failure(&self.writer, &self.event, &self.ids, message).await;
                Err(error)
            }
            result => result,
        }
    }

    /// Rolls the batch back, and keeps the event with this error. It comes due after a second, and
    /// twice as long after each further failure, up to 17 minutes. It holds up no other partition.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(mut claim: Claim) -> Result<()> {
    /// claim.fail(&"the rates for that day are missing").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Connection`](crate::ErrorKind::Connection). The event is kept all the same.
    pub fn fail(self, error: &dyn Display) -> impl Future<Output = Result<()>> + Send + use<> {
        let error = error.to_string();
        async move {
            self.batch.rollback().await;
            note_failure(&self.writer, &self.event, &self.ids, error).await
        }
    }
}

async fn note_failure(writer: &Writer, event: &Event, ids: &[i64], error: String) -> Result<()> {
    let transaction = writer.begin().await?;
    let subscriber = event.subscriber();
    let error = error.replace('\0', " ");
    let params = [
        (&subscriber as _, Type::TEXT),
        (&ids as _, Type::INT8_ARRAY),
        (&error as _, Type::TEXT),
    ];
    let noted = transaction
        .connection()
        .execute(fixed!("events/fail.sql"), &params)
        .await;
    transaction.end(noted.map(drop)).await
}
