//! Borrows connections from the pool, and never gives one back busy.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use deadpool_postgres::{Object, Pool};
use tokio::task::JoinSet;
use tokio_postgres::Client;

use super::session::Session;
use crate::connect::Connector;
use crate::error::Result;
use crate::sql::fixed;

/// A cancel request that arrives between two statements does nothing, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(250);
const CANCELS: u32 = 20;

#[derive(Clone)]
pub(crate) struct Connections {
    pub pool: Pool,
    connector: Connector,
    cancelling: Arc<Mutex<JoinSet<()>>>,
}

/// A pooled connection. If it is dropped before [`Lease::give_back`], its statement is cancelled and it is closed.
pub(super) struct Lease {
    object: Option<Object>,
    from: Connections,
}

impl Connections {
    pub fn new(pool: Pool, connector: Connector) -> Self {
        Self { pool, connector, cancelling: Arc::default() }
    }

    pub(super) async fn lease(&self) -> Result<Lease> {
        let object = self.pool.get().await.map_err(|error| self.connector.explain(error))?;
        Ok(Lease { object: Some(object), from: self.clone() })
    }

    /// Fails unless there is a server, and pgwright can work with it.
    pub async fn check(&self) -> Result<()> {
        let lease = self.lease().await?;
        Session::new(lease.client(), Duration::ZERO).about().await?;
        lease.give_back();
        Ok(())
    }

    /// Waits until the statements of all dropped leases have been cancelled.
    pub async fn settle(&self) {
        let cancelling = std::mem::take(&mut *self.cancelling.lock().unwrap_or_else(PoisonError::into_inner));
        cancelling.join_all().await;
    }
}

impl Lease {
    pub fn client(&self) -> &Client {
        self.object.as_ref().expect("only dropping a lease empties it")
    }

    /// Returns a connection that is idle and in no transaction.
    pub fn give_back(mut self) {
        self.object.take();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(client) = self.object.take().map(Object::take) else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let connector = self.from.connector.clone();
        // Closing the socket alone would leave the statement running, with its locks.
        let stop = async move {
            let mut rollback = std::pin::pin!(client.batch_execute(fixed!("session/rollback.sql")));
            for waited in 0..CANCELS {
                let patience = if waited == 0 { Duration::from_millis(10) } else { CANCEL_EVERY };
                if tokio::time::timeout(patience, &mut rollback).await.is_ok() {
                    break;
                }
                let _ = tokio::time::timeout(CANCEL_EVERY * 8, connector.cancel(client.cancel_token())).await;
            }
        };
        let mut cancelling = self.from.cancelling.lock().unwrap_or_else(PoisonError::into_inner);
        while cancelling.try_join_next().is_some() {}
        cancelling.spawn_on(stop, &runtime);
    }
}
