//! Borrows connections from the pool, and never gives one back busy.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use deadpool_postgres::{Object, Pool};
use postgres_types::Type;
use tokio::task::JoinSet;
use tokio_postgres::Client;

use super::quick::Quick;
use super::session::Session;
use super::settings::supported;
use crate::catalog::Cache;
use crate::catalog::memo::Memo;
use crate::driver::connect::{Connector, Request};
use crate::error::Result;
use crate::sql::fixed;

/// A cancel request that arrives between two statements does nothing, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(250);
const CANCELS: u32 = 20;

#[derive(Clone)]
pub(crate) struct Connections {
    pub pool: Pool,
    pub connector: Connector,
    pub(super) catalog: Cache,
    pub shortcuts: Memo<String, Arc<Quick>>,
    /// The connections that are known to have no pooler in between.
    pub(super) direct: Memo<Request, Backend>,
    cancelling: Arc<Mutex<JoinSet<()>>>,
}

/// A server process.
#[derive(Clone)]
pub(super) struct Backend {
    pub version: i32,
    /// Changes when the server restarts.
    pub mark: String,
    pub pid: i32,
}

impl Backend {
    /// The one that runs the client's transaction, and that transaction's id.
    pub async fn identify(client: &Client) -> Result<(Self, String)> {
        let row = client
            .query_typed_one(fixed!("session/identify.sql"), &[])
            .await?;
        Ok((
            Self {
                version: supported(row.try_get(0)?)?,
                mark: row.try_get(2)?,
                pid: row.try_get(3)?,
            },
            row.try_get(1)?,
        ))
    }
}

/// A pooled connection. If it is dropped before [`Lease::give_back`], its statement is cancelled and it is closed.
pub(super) struct Lease {
    object: Option<Object>,
    from: Connections,
    /// The server process and its transaction, once one has begun.
    pub running: Option<(i32, String)>,
}

impl Connections {
    pub fn new(pool: Pool, connector: Connector) -> Self {
        Self {
            pool,
            connector,
            catalog: Cache::default(),
            shortcuts: Memo::default(),
            direct: Memo::default(),
            cancelling: Arc::default(),
        }
    }

    pub(super) async fn lease(&self) -> Result<Lease> {
        let object = self
            .pool
            .get()
            .await
            .map_err(|error| self.connector.explain(error))?;
        Ok(Lease {
            object: Some(object),
            from: self.clone(),
            running: None,
        })
    }

    /// Fails unless there is a server, and pgwright can work with it.
    pub async fn check(&self) -> Result<()> {
        let lease = self.lease().await?;
        Session::new(lease.client(), Duration::ZERO).about().await?;
        lease.give_back();
        Ok(())
    }

    async fn cancel(&self, client: &Client, pid: i32, transaction: &str) -> Result<()> {
        match Request::of(client)
            .await
            .filter(|request| request.pid() != pid)
        {
            None => self.connector.cancel(client.cancel_token()).await,
            Some(request) if self.connector.cancel_pooled(&request).await => {}
            Some(_) => {
                let other = self
                    .pool
                    .get()
                    .await
                    .map_err(|error| self.connector.explain(error))?;
                other
                    .query_typed(
                        fixed!("session/cancel.sql"),
                        &[(&pid, Type::INT4), (&transaction, Type::TEXT)],
                    )
                    .await?;
            }
        }
        Ok(())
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
}

impl Lease {
    pub fn client(&self) -> &Object {
        self.object
            .as_ref()
            .expect("only dropping a lease empties it")
    }

    /// Returns a connection that is idle and in no transaction.
    pub fn give_back(mut self) {
        self.object.take();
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
        let (from, running) = (self.from.clone(), self.running.take());
        // Closing the socket alone would leave the statement running, with its locks.
        let stop = async move {
            let mut rollback = std::pin::pin!(client.batch_execute(fixed!("session/rollback.sql")));
            for waited in 0..CANCELS {
                let patience = if waited == 0 {
                    Duration::from_millis(10)
                } else {
                    CANCEL_EVERY
                };
                if tokio::time::timeout(patience, &mut rollback).await.is_ok() {
                    break;
                }
                let Some((pid, transaction)) = &running else {
                    break;
                };
                let _ =
                    tokio::time::timeout(CANCEL_EVERY * 8, from.cancel(&client, *pid, transaction))
                        .await;
            }
        };
        let mut cancelling = self
            .from
            .cancelling
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        while cancelling.try_join_next().is_some() {}
        cancelling.spawn_on(stop, &runtime);
    }
}
