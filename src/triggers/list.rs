//! Lists the events that wait, and drops one.

use futures_util::Stream;
use postgres_types::Type;

use super::Event;
use crate::api::pages::{self, Page};
use crate::api::writer::Writer;
use crate::driver::Row;
use crate::error::Result;
use crate::sql::fixed;

impl Writer {
    /// The events that wait for one subscriber or for any, oldest first. Those that failed have an
    /// [`Event::error`]. For more than fit in memory, there is [`Writer::events_stream`].
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// let waiting = writer.events(Some("counter")).await?.len();
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`InvalidOptions`](crate::ErrorKind::InvalidOptions) if the ledger is missing (see
    /// [`Writer::migrate`]), and [`Permission`](crate::ErrorKind::Permission) if the role may not
    /// use it.
    pub async fn events(&self, subscriber: Option<&str>) -> Result<Vec<Event>> {
        let events = self.page_of_events(subscriber, Page::WHOLE).await?;
        Ok(events.into_iter().map(|(_, event)| event).collect())
    }

    /// [`Writer::events`] as a stream, which holds a few hundred events at a time. It keeps no
    /// connection while it waits, so an event that comes or goes meanwhile may or may not be in it.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// use futures_util::TryStreamExt;
    ///
    /// let oldest = writer.events_stream(Some("counter")).try_next().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::events`], as its last item.
    pub fn events_stream<'a>(
        &'a self,
        subscriber: Option<&'a str>,
    ) -> impl Stream<Item = Result<Event>> + Send + Unpin + 'a {
        Box::pin(pages::items(move |page| {
            self.page_of_events(subscriber, page)
        }))
    }

    /// Removes the waiting event with this [id](Event::id), unhandled. Returns whether there was one.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// for event in writer.events(Some("daily")).await? {
    ///     if event.attempts() > 10 {
    ///         writer.drop_event(event.id()).await?;
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`Writer::events`].
    pub async fn drop_event(&self, id: i64) -> Result<bool> {
        let transaction = self.on_events().await?;
        let params = [(&id as _, Type::INT8)];
        let connection = transaction.connection();
        let dropped = connection.execute(fixed!("events/drop.sql"), &params).await;
        Ok(transaction.end(dropped).await? > 0)
    }

    /// Each event with its id.
    async fn page_of_events(
        &self,
        subscriber: Option<&str>,
        page: Page,
    ) -> Result<Vec<(i64, Event)>> {
        let transaction = self.on_events().await?;
        let params = [
            (&subscriber as _, Type::TEXT),
            (&page.after as _, Type::INT8),
            (&page.limit as _, Type::INT8),
        ];
        let rows = transaction
            .connection()
            .query(fixed!("events/list.sql"), &params)
            .await;
        let event = |row: &Row| Event::read(row).map(|event| (event.id, event));
        transaction.end(rows).await?.iter().map(event).collect()
    }
}
