//! Sleeps until there may be new events.

use std::time::Duration;

use tokio::sync::watch;

use crate::api::writer::Writer;
use crate::driver::Listening;
use crate::error::Result;
use crate::sql::fixed;

/// Wakes a watcher when a write adds events, through LISTEN on a connection of its own.
///
/// Behind a pooler, or on a pool of your own, notifications cannot reach it, and it only sleeps.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, mut subscriber: Subscriber) -> Result<()> {
/// let mut listener = writer.listener();
/// while subscriber.claim().await?.is_none() {
///     listener.wait(std::time::Duration::from_secs(1)).await;
/// }
/// # Ok(()) }
/// ```
pub struct Listener {
    writer: Writer,
    /// `None` once it is clear that no notification can come.
    bell: Option<watch::Receiver<()>>,
    connection: Option<Listening>,
}

impl Writer {
    /// A listener for this database's events. It connects when it first waits.
    ///
    /// ```no_run
    /// # use pgwright::*;
    /// # async fn example(writer: Writer) -> Result<()> {
    /// writer.listener().wait(std::time::Duration::from_secs(1)).await;
    /// # Ok(()) }
    /// ```
    pub fn listener(&self) -> Listener {
        Listener {
            writer: self.clone(),
            bell: self.pool.bell(),
            connection: None,
        }
    }
}

impl Listener {
    /// Returns when events may have been added since the last call, and after `at_most` in any
    /// case. It reconnects by itself.
    pub async fn wait(&mut self, at_most: Duration) {
        if self.bell.is_some()
            && self
                .connection
                .as_ref()
                .is_none_or(|client| client.is_closed())
        {
            self.connection = None;
            match self.listen().await {
                // Whatever came while nobody listened was missed.
                Ok(()) => return,
                Err(error) => tracing::debug!(%error, "cannot listen for events"),
            }
        }
        match self.bell.as_mut().filter(|_| self.connection.is_some()) {
            Some(bell) => drop(tokio::time::timeout(at_most, bell.changed()).await),
            None => tokio::time::sleep(at_most).await,
        }
    }

    async fn listen(&mut self) -> Result<()> {
        self.connection = self.writer.pool.listen(fixed!("events/listen.sql")).await?;
        if self.connection.is_none() {
            // Behind a pooler there is only polling.
            self.bell = None;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Listener {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Listener")
            .field("listening", &self.connection.is_some())
            .finish_non_exhaustive()
    }
}
