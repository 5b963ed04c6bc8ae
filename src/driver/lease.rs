//! A connection on loan from the pool, which never goes back busy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::Object;
use futures_util::future::join;
use postgres_types::Type;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::Client;

use super::backend::{Backend, Running, supported_version};
use super::connection::Connection;
use super::keeper::keep;
use super::native::Native;
use super::row::Row;
use super::second::Second;
use super::watch::Watch;
use crate::error::Result;
use crate::sql::fixed;

/// A cancel request that arrives between two statements does nothing, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(250);
/// An idle connection answers ROLLBACK within this time, and needs no cancel request.
const FIRST_WAIT: Duration = Duration::from_millis(10);
/// A connection that has not answered a cancel request by then may be silent.
const CANCELLING: Duration = Duration::from_secs(1);
/// How long to try to end a session from a second connection.
const ENDING_SESSION: Duration = Duration::from_secs(4);

/// A pooled connection. If it is dropped before [`Lease::give_back`], its statement is cancelled
/// and it is closed.
pub(crate) struct Lease {
    held: Arc<Held>,
    watch: Arc<Watch>,
    keeper: JoinHandle<()>,
    /// `None` once there is no transaction to end.
    abandoned: Option<Abandoned>,
}

/// The tasks that end the transactions of dropped leases. Each holds a receiver while it runs.
#[derive(Clone, Default)]
pub(super) struct Abandoned(tokio::sync::watch::Sender<()>);

/// A connection that leaves the pool when its last user drops it, unless it was found idle.
struct Held {
    object: Option<Object>,
    is_idle: AtomicBool,
}

impl Lease {
    pub(super) fn new(
        object: Object,
        second: Second,
        patience: Duration,
        abandoned: Abandoned,
    ) -> Self {
        let held = Arc::new(Held {
            object: Some(object),
            is_idle: AtomicBool::new(false),
        });
        let watch = Arc::new(Watch::new(second, patience));
        Self {
            keeper: tokio::spawn(keep(Arc::downgrade(&held), watch.clone())),
            held,
            watch,
            abandoned: Some(abandoned),
        }
    }

    pub fn connection(&self) -> Connection<'_> {
        Connection::Native(Native::watched(self.object(), &self.watch))
    }

    /// The same for the user's own statements.
    pub fn client(&self) -> &Client {
        self.watch.note_progress();
        self.object()
    }

    /// Learns who runs the transaction that has just begun, and has the server end it if the client
    /// hangs. With `checks_socket`, the server also stops a statement whose client was killed.
    pub(super) async fn identify(&self, checks_socket: bool) -> Result<Running> {
        let limit = self.watch.patience.as_millis() as i32;
        let params = [(&limit as _, Type::INT4), (&checks_socket as _, Type::BOOL)];
        let rows = self
            .connection()
            .query_kept(fixed!("session/identify.sql"), &params)
            .await?;
        let row = Row::only(&rows)?;
        let backend = Backend {
            version: supported_version(row.get(0)?)?,
            restart_mark: row.get(2)?,
            pid: row.get(3)?,
            seen_at: row.get(4)?,
        };
        let running = Running {
            backend,
            id: row.get(1)?,
            may_be_shared: true,
        };
        let users_limit: Option<i32> = row.get(5)?;
        self.note_transaction(running.clone());
        let users_limit =
            users_limit.map(|limit| Duration::from_millis(limit.unsigned_abs().into()));
        self.watch.note_users_limit(users_limit);
        Ok(running)
    }

    /// Says which session to cancel or to end, if it comes to that.
    pub(super) fn note_transaction(&self, running: Running) {
        self.watch.state().running = Some(running);
    }

    /// Rolls back, and returns the connection unless it is lost.
    pub async fn roll_back(self) {
        let rollback = self.connection().command(fixed!("session/rollback.sql"));
        if rollback.await.is_ok() {
            return self.give_back();
        }
        // A server that has not noticed the loss would keep the locks, and the next try would wait
        // for them.
        let watch = self.watch.clone();
        self.close();
        if let Some(lost) = watch.running() {
            let _ = timeout(ENDING_SESSION, watch.second.end(&lost)).await;
        }
    }

    /// Returns a connection that is idle and in no transaction.
    pub fn give_back(mut self) {
        self.held.is_idle.store(true, Ordering::Relaxed);
        self.abandoned = None;
    }

    /// Closes a connection that is lost, and leaves its session alone.
    pub fn close(mut self) {
        self.abandoned = None;
    }

    pub(super) fn object(&self) -> &Object {
        self.held.object()
    }

    pub(super) fn second(&self) -> &Second {
        &self.watch.second
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.keeper.abort();
        let Some(abandoned) = self.abandoned.take() else {
            return;
        };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let under_way = abandoned.0.subscribe();
        let ending = abandon(self.held.clone(), self.watch.clone());
        runtime.spawn(async move {
            ending.await;
            drop(under_way);
        });
    }
}

impl Abandoned {
    pub async fn settle(&self) {
        self.0.closed().await;
    }
}

impl Held {
    fn object(&self) -> &Object {
        self.object.as_ref().expect("only dropping empties it")
    }
}

impl AsRef<Client> for Held {
    fn as_ref(&self) -> &Client {
        self.object()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !*self.is_idle.get_mut() {
            drop(self.object.take().map(Object::take));
        }
    }
}

/// Ends the transaction of a connection that is being closed. Closing the socket alone would leave
/// the statement running for a while, and over a silent network the server would not hear of it.
async fn abandon(held: Arc<Held>, watch: Arc<Watch>) {
    let client: &Client = held.object();
    let rollback = client.batch_execute(fixed!("session/rollback.sql"));
    let Some(running) = watch.running() else {
        let _ = timeout(FIRST_WAIT, rollback).await;
        return;
    };
    let end_session = async {
        sleep(CANCELLING).await;
        if watch.second.end(&running).await.is_err() {
            std::future::pending().await
        }
    };
    let (ended, mut has_ended) = oneshot::channel();
    let end_transaction = async {
        tokio::select! {
            _ = rollback => {}
            () = end_session => {}
        }
        let _ = ended.send(());
    };
    // A request that is on its way is awaited even after the transaction has ended. The program
    // may exit next, which would hang up on a pooler.
    let keep_cancelling = async {
        let mut pause = FIRST_WAIT;
        while timeout(pause, &mut has_ended).await.is_err() {
            cancel(client, &watch.second, &running).await;
            pause = CANCEL_EVERY;
        }
    };
    let both = join(end_transaction, keep_cancelling);
    let _ = timeout(CANCELLING + ENDING_SESSION, both).await;
}

async fn cancel(client: &Client, second: &Second, running: &Running) {
    let through_pooler = second
        .first
        .filter(|request| request.pid() != running.backend.pid);
    let Some(request) = through_pooler else {
        let _ = timeout(CANCELLING, second.connector.cancel(client.cancel_token())).await;
        return;
    };
    if !second.connector.cancel_pooled(request).await {
        let _ = timeout(CANCELLING, second.cancel(running)).await;
    }
}
