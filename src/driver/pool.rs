//! Lends connections, and never takes one back busy.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use deadpool_postgres::{ClientWrapper, Object};
use postgres_types::Type;
use quick_cache::sync::Cache;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_postgres::Client;

use super::connect::{self, Connector, Request};
use super::connection::Connection;
use crate::error::{Error, Result};
use crate::sql::fixed;

/// A cancel request that arrives between two statements does nothing, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(250);
const MOST_CANCELS: u32 = 20;
/// An idle connection answers ROLLBACK within this time, and needs no cancel request.
const FIRST_WAIT: Duration = Duration::from_millis(10);
/// How long to try to end the session of a lost connection.
const ENDING_LOST_SESSION: Duration = Duration::from_secs(2);
const MOST_BACKENDS_KEPT: usize = 256;

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct Pool {
    connections: deadpool_postgres::Pool,
    connector: Connector,
    /// The connections that are known to have no pooler in between.
    pub(super) direct: Arc<Cache<Request, Backend>>,
    cancelling: Arc<Mutex<JoinSet<()>>>,
}

/// A server process.
#[derive(Clone)]
pub(crate) struct Backend {
    /// As `server_version_num` gives it.
    pub version: i32,
    /// Changes when the server restarts.
    pub restart_mark: String,
    pub pid: i32,
    /// A time on the server at which the process was running.
    seen_at: SystemTime,
}

/// A pooled connection. If it is dropped before [`Lease::give_back`], its statement is cancelled
/// and it is closed.
pub(crate) struct Lease {
    object: Option<Object>,
    pool: Pool,
    running: Option<Running>,
}

/// A transaction that has begun.
#[derive(Clone)]
struct Running {
    backend: Backend,
    /// Its id. On a connection with no pooler in between, the process alone tells it from others.
    transaction: Option<String>,
}

/// A connection that has left the pool to wait for notifications.
pub(crate) struct Listening(ClientWrapper);

/// Returns the version, unless it is too old for pgwright.
pub(crate) fn supported_version(version: i32) -> Result<i32> {
    if version < 150_000 {
        let major = version / 10_000;
        return Err(Error::unsupported(format!(
            "the server runs Postgres {major}, and pgwright needs 15 or later"
        )));
    }
    Ok(version)
}

impl Backend {
    /// The process that runs the connection's transaction, and that transaction's id.
    pub async fn identify(connection: Connection<'_>) -> Result<(Self, String)> {
        let row = connection
            .query_one(fixed!("session/identify.sql"), &[])
            .await?;
        let backend = Self {
            version: supported_version(row.get(0)?)?,
            restart_mark: row.get(2)?,
            pid: row.get(3)?,
            seen_at: row.get(4)?,
        };
        Ok((backend, row.get(1)?))
    }
}

impl Pool {
    /// A pool for a connection string. It connects on first use.
    pub fn open(url: &str) -> Result<Self> {
        let (connections, connector) = connect::pool(url)?;
        Ok(Self::new(connections, connector))
    }

    /// A pool that the user has made.
    pub fn adopt(connections: deadpool_postgres::Pool) -> Self {
        Self::new(connections, Connector::default())
    }

    fn new(connections: deadpool_postgres::Pool, connector: Connector) -> Self {
        Self {
            connections,
            connector,
            direct: Arc::new(Cache::new(MOST_BACKENDS_KEPT)),
            cancelling: Arc::default(),
        }
    }

    pub fn inner(&self) -> &deadpool_postgres::Pool {
        &self.connections
    }

    /// How many connections are open.
    pub fn size(&self) -> usize {
        self.connections.status().size
    }

    pub async fn lease(&self) -> Result<Lease> {
        Ok(Lease {
            object: Some(self.get().await?),
            pool: self.clone(),
            running: None,
        })
    }

    /// Changes when one of the pool's connections gets a notification, or ends. A user's pool has
    /// none.
    pub fn bell(&self) -> Option<watch::Receiver<()>> {
        self.connector.bell()
    }

    /// Takes a connection out of the pool, and runs `listen` on it. `None` behind a pooler, which
    /// would leave the LISTEN on a server connection that others use.
    pub async fn listen(&self, listen: &str) -> Result<Option<Listening>> {
        let client = Object::take(self.get().await?);
        let connection = Connection(&client);
        let pid: i32 = connection
            .query_one(fixed!("session/pid.sql"), &[])
            .await?
            .get(0)?;
        if Request::of(&client)
            .await
            .is_none_or(|request| request.pid() != pid)
        {
            return Ok(None);
        }
        connection.command(listen).await?;
        Ok(Some(Listening(client)))
    }

    /// Waits until the statements of all dropped leases have been cancelled.
    pub async fn settle(&self) {
        let cancelling = std::mem::take(
            &mut *self
                .cancelling
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        );
        cancelling.join_all().await;
    }

    async fn get(&self) -> Result<Object> {
        self.connections
            .get()
            .await
            .map_err(|error| self.connector.explain(error))
    }

    async fn cancel(&self, client: &Client, running: &Running) -> Result<()> {
        let pid = running.backend.pid;
        let through_pooler = Request::of(client)
            .await
            .filter(|request| request.pid() != pid);
        let Some(request) = through_pooler else {
            self.connector.cancel(client.cancel_token()).await;
            return Ok(());
        };
        if !self.connector.cancel_pooled(&request).await {
            let other = self.get().await?;
            let params = [
                (&pid as _, Type::INT4),
                (&running.transaction as _, Type::TEXT),
            ];
            Connection(&other)
                .query(fixed!("session/cancel.sql"), &params)
                .await?;
        }
        Ok(())
    }

    /// Ends the session of a connection that was lost, from another one.
    async fn end_lost(&self, lost: &Running) -> Result<()> {
        let lease = self.lease().await?;
        let params = [
            (&lost.backend.pid as _, Type::INT4),
            (&lost.backend.seen_at as _, Type::TIMESTAMPTZ),
            (&lost.transaction as _, Type::TEXT),
        ];
        lease
            .connection()
            .query(fixed!("session/end_lost.sql"), &params)
            .await?;
        lease.give_back();
        Ok(())
    }

    /// Ends the transaction of a connection that is being closed. Closing the socket alone would
    /// leave the statement running, with its locks.
    async fn abandon(self, client: ClientWrapper, running: Option<Running>) {
        let mut rollback = std::pin::pin!(client.batch_execute(fixed!("session/rollback.sql")));
        let mut wait = FIRST_WAIT;
        for _ in 0..MOST_CANCELS {
            if tokio::time::timeout(wait, &mut rollback).await.is_ok() {
                return;
            }
            let Some(running) = &running else { return };
            let cancel = self.cancel(&client, running);
            let _ = tokio::time::timeout(CANCEL_EVERY * 8, cancel).await;
            wait = CANCEL_EVERY;
        }
    }
}

impl Lease {
    pub fn connection(&self) -> Connection<'_> {
        Connection(self.object())
    }

    /// The same for the user's own statements.
    pub fn client(&self) -> &Client {
        self.object()
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Says what to cancel if the lease is dropped.
    pub fn note_transaction(&mut self, backend: Backend, transaction: Option<String>) {
        self.running = Some(Running {
            backend,
            transaction,
        });
    }

    /// Rolls back, and returns the connection unless it is lost.
    pub async fn roll_back(self) {
        if self
            .connection()
            .command(fixed!("session/rollback.sql"))
            .await
            .is_ok()
        {
            return self.give_back();
        }
        let Some(lost) = self.running.clone() else {
            return;
        };
        let pool = self.pool.clone();
        drop(self);
        // A server that has not noticed the loss would keep the locks, and the next try would wait
        // for them.
        let _ = tokio::time::timeout(ENDING_LOST_SESSION, pool.end_lost(&lost)).await;
    }

    /// Returns a connection that is idle and in no transaction.
    pub fn give_back(mut self) {
        self.object.take();
    }

    pub(super) fn object(&self) -> &Object {
        self.object
            .as_ref()
            .expect("only dropping a lease empties it")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(client) = self.object.take().map(Object::take) else {
            return;
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let abandon = self.pool.clone().abandon(client, self.running.take());
        let mut cancelling = self
            .pool
            .cancelling
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        while cancelling.try_join_next().is_some() {}
        cancelling.spawn_on(abandon, &runtime);
    }
}

impl Listening {
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
