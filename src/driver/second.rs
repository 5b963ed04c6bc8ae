//! A second connection, over which to look at the session of a first one, or to end it.
//!
//! It is none of the pool's, which may all be busy, or as silent as the first.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::Manager;
use deadpool_postgres::ClientWrapper;
use tokio::time::{Instant, timeout};
use tokio_postgres::Row;
use tokio_postgres::error::DbError;

use super::backend::{Running, SHORTEST_PATIENCE};
use super::connect::{Connector, Line, Request};
use crate::error::Result;
use crate::sql::{StandGuard, fixed};
use crate::syntax::name::Literal;

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// A failure to connect that takes longer is a timeout.
const PROMPT_REFUSAL: Duration = Duration::from_secs(1);
const LONGEST_ANSWER: Duration = Duration::from_secs(5);
/// How long a COPY waits for its guard to take up its post.
const POSTING_GUARD: Duration = Duration::from_secs(1);

/// The way to the server of a first connection.
#[derive(Clone)]
pub(super) struct Second {
    pub connections: deadpool_postgres::Pool,
    pub connector: Connector,
    /// The first connection's cancel request.
    pub first: Option<Request>,
    pub line: Option<Arc<Line>>,
}

/// What became of a session that has not answered.
#[derive(PartialEq)]
pub(super) enum Activity {
    /// It is at work, or may be: the server is there, and will not say.
    Working,
    /// It waits for its client. The text changes whenever it hears from it.
    Waiting(String),
    Gone,
    /// The server does not answer a new connection either.
    Unreachable,
}

impl Second {
    /// Before a transaction has begun there is no session to look for, and no work that takes long.
    pub async fn activity(&self, running: Option<&Running>) -> Activity {
        let started = Instant::now();
        let client = match timeout(LONGEST_CONNECT, self.connect()).await {
            Ok(Ok(client)) => client,
            // A refusal shows that the network is not silent. The server may have too many
            // connections, or a balancer be draining.
            Ok(Err(error)) if error.server().is_some() || started.elapsed() < PROMPT_REFUSAL => {
                return Activity::Working;
            }
            Ok(Err(_)) | Err(_) => return Activity::Unreachable,
        };
        let look = async {
            let Some(running) = running else {
                client.batch_execute(fixed!("session/pid.sql")).await?;
                return Ok(Activity::Gone);
            };
            let rows = about(&client, fixed!("session/activity.sql"), running).await?;
            let Some(row) = rows.first() else {
                return Ok(Activity::Gone);
            };
            let waits_at: Option<String> = row.try_get(0)?;
            Result::<_>::Ok(waits_at.map_or(Activity::Working, Activity::Waiting))
        };
        match timeout(LONGEST_ANSWER, look).await {
            Ok(Ok(activity)) => activity,
            // A pooler's last server connection may be the one that is at work for us.
            Ok(Err(_)) | Err(_) => Activity::Working,
        }
    }

    pub async fn cancel(&self, running: &Running) -> Result<()> {
        let client = self.connect().await?;
        about(&client, fixed!("session/cancel.sql"), running).await?;
        Ok(())
    }

    /// Ends the session, which frees its locks.
    pub async fn end(&self, running: &Running) -> Result<()> {
        let client = self.connect().await?;
        about(&client, fixed!("session/end_lost.sql"), running).await?;
        Ok(())
    }

    /// Has another session end this one if a COPY of its transaction stalls. None of the server's
    /// timeouts interrupts the wait for COPY data, and a client that hangs can ask for nothing.
    pub async fn post_guard(&self, running: &Running) {
        let Some(id) = &running.id else { return };
        let sql = StandGuard {
            pid: running.backend.pid,
            transaction: Literal(id),
            milliseconds: SHORTEST_PATIENCE.as_millis(),
        }
        .to_string();
        let second = self.clone();
        let (posted, is_posted) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let stand = async {
                let client = second.connect().await?;
                // The two travel together, so the answer to the first says that both have arrived.
                let arrive = async {
                    client.batch_execute(fixed!("session/pid.sql")).await?;
                    let _ = posted.send(());
                    Ok(())
                };
                tokio::try_join!(biased; arrive, client.batch_execute(&sql))?;
                Result::<()>::Ok(())
            };
            if let Err(error) = stand.await {
                tracing::debug!(%error, "nothing guards the COPY");
            }
        });
        let _ = timeout(POSTING_GUARD, is_posted).await;
    }

    /// What the server said when it ended the first connection's session between two statements.
    pub fn last_words(&self) -> Option<DbError> {
        self.line.as_ref()?.last_words.get().cloned()
    }

    async fn connect(&self) -> Result<ClientWrapper> {
        if let Some(line) = &self.line
            && let Some(opened) = self.connector.connect_beside(line).await
        {
            return opened;
        }
        let manager = self.connections.manager();
        let created = manager.create().await;
        let mut client = created.map_err(|error| self.connector.explain(error.into()))?;
        manager.detach(&mut client);
        Ok(client)
    }
}

/// Runs a query about the session as the role that logged in, since no other may see it.
async fn about(client: &ClientWrapper, sql: &str, running: &Running) -> Result<Vec<Row>> {
    let params = running.params();
    let ((), rows, ()) = tokio::try_join!(
        biased;
        client.batch_execute(fixed!("session/as_login.sql")),
        client.query_typed(sql, &params),
        client.batch_execute(fixed!("session/rollback.sql"))
    )?;
    Ok(rows)
}
