//! Begins and ends a transaction of our own.

use std::time::{Duration, Instant};

use postgres_types::Type;
use tokio_postgres::error::SqlState;

use super::cluster;
use super::lease::{Backend, Connections, Lease};
use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Host, locks, settings};
use crate::sql::{Expr, fixed};
use crate::syntax::name::{TableName, listed};

/// What became of a COMMIT whose answer was lost is asked for as long as the lock timeout, within these bounds.
const SHORTEST_INQUIRY: Duration = Duration::from_secs(2);
const LONGEST_INQUIRY: Duration = Duration::from_secs(30);

pub(crate) struct OwnTransaction {
    lease: Lease,
    pub version: i32,
    trace: Trace,
}

/// What it takes to find a transaction from another connection.
struct Trace {
    connections: Connections,
    id: String,
    /// Changes when the server restarts.
    mark: String,
    patience: Duration,
}

impl OwnTransaction {
    pub async fn begin(connections: &Connections, lock_timeout: Duration) -> Result<Self> {
        // The pool notices a dead connection only when it is used, and a restart leaves it full of them.
        let mut spare = connections.pool.status().size;
        loop {
            let lease = connections.lease().await?;
            let session = Session::new(lease.client(), lock_timeout);
            let settings = settings::of(Host::Own, lock_timeout);
            let identify = Backend::identify(lease.client());
            match tokio::try_join!(biased; session.command(fixed!("session/begin.sql").to_owned()), session.set(&settings), identify)
            {
                Ok((.., (backend, id))) => {
                    return Ok(Self::of(connections, lease, backend, id, lock_timeout));
                }
                Err(error) if error.kind() == ErrorKind::Connection && spare > 0 => spare -= 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// The transaction `id`, which has begun on `lease`.
    pub(super) fn of(
        connections: &Connections,
        mut lease: Lease,
        server: Backend,
        id: String,
        patience: Duration,
    ) -> Self {
        lease.running = Some((server.pid, id.clone()));
        let patience = patience.clamp(SHORTEST_INQUIRY, LONGEST_INQUIRY);
        Self {
            lease,
            version: server.version,
            trace: Trace {
                connections: connections.clone(),
                id,
                mark: server.mark,
                patience,
            },
        }
    }

    /// The server process that runs it.
    pub(super) fn pid(&self) -> i32 {
        self.lease.running.as_ref().map_or(0, |(pid, _)| *pid)
    }

    pub fn client(&self) -> &tokio_postgres::Client {
        self.lease.client()
    }

    pub fn session(&self, patience: Duration) -> Session<'_> {
        Session {
            catalog: self.trace.connections.catalog.clone(),
            ..Session::new(self.client(), patience)
        }
    }

    pub async fn rollback(self) {
        if self
            .client()
            .batch_execute(fixed!("session/rollback.sql"))
            .await
            .is_ok()
        {
            return self.lease.give_back();
        }
        drop(self.lease);
        // A server that has not noticed the loss would keep the locks, and the next try would wait for them.
        let _ = tokio::time::timeout(SHORTEST_INQUIRY, self.trace.ask(false)).await;
    }

    /// Commits if `result` is good, and rolls back if not.
    pub async fn end<T>(self, result: Result<T>) -> Result<T> {
        match result {
            Ok(value) => self
                .commit(fixed!("session/commit.sql"))
                .await
                .map(|()| value),
            Err(error) => {
                self.rollback().await;
                Err(error)
            }
        }
    }

    /// The same for a transaction whose writes may have reached other nodes. It also gives a warning if one of
    /// those has not finished the commit.
    pub async fn end_everywhere<T>(
        self,
        result: Result<T>,
        spans_nodes: bool,
    ) -> Result<(T, Option<String>)> {
        let (connections, pid) = (self.trace.connections.clone(), self.pid());
        let value = self.end(result).await?;
        Ok((
            value,
            if spans_nodes {
                cluster::doubt(&connections, pid).await
            } else {
                None
            },
        ))
    }

    /// The gate for tables that gained partitions in earlier writes.
    pub async fn gate(&self, tables: Vec<TableName>, patience: Duration) -> Result<()> {
        let mut session = Session::new(self.client(), patience);
        let names = listed(tables.iter().map(TableName::plainly));
        let quoted: Vec<Expr> = tables
            .iter()
            .map(|table| Expr::literal(&table.to_string()))
            .collect();
        let oids = crate::sql::Oids { tables: &quoted }.to_string();
        session.wanted.relations = self
            .client()
            .query_typed_one(&oids, &[])
            .await?
            .try_get(0)?;
        session
            .command(fixed!("session/check_constraints.sql").to_owned())
            .await?;
        match session.run(&[locks::gate(tables)]).await {
            Ok(()) => Ok(()),
            Err(error) => Err(session.name_blockers(error, &names).await),
        }
    }

    pub(super) async fn commit(self, sql: &str) -> Result<()> {
        let error = match self.client().batch_execute(sql).await {
            Ok(()) => {
                self.lease.give_back();
                return Ok(());
            }
            // Citus reports a worker that is lost here as an internal error.
            Err(error) if error.code() == Some(&SqlState::INTERNAL_ERROR) => {
                cluster::explain(error.into())
            }
            Err(error) => Error::from(error),
        };
        if error.kind() != ErrorKind::Connection {
            self.rollback().await;
            return Err(error);
        }
        drop(self.lease);
        match self.trace.inquire().await {
            Some(true) => Ok(()),
            Some(false) => Err(error.advise(
                ErrorKind::Connection,
                "The server says that nothing was written. Try again",
            )),
            None => {
                let id = self.trace.id;
                let remedy = format!(
                    "That was during COMMIT, and the server could not say how transaction {id} ended. Look at the table \
                     before you try again; with --run-id a second try is always safe"
                );
                Err(error.advise(ErrorKind::CommitUnknown, remedy))
            }
        }
    }
}

impl Trace {
    /// Ends the transaction's session if it lingers. Returns its status, and the server's mark.
    async fn ask(&self, commit_sent: bool) -> Result<(Option<String>, String)> {
        let lease = self.connections.lease().await?;
        let params = [
            (&self.id as _, Type::TEXT),
            (&self.mark as _, Type::TEXT),
            (&commit_sent as _, Type::BOOL),
        ];
        let row = lease
            .client()
            .query_typed_one(fixed!("session/outcome.sql"), &params)
            .await?;
        lease.give_back();
        Ok((row.try_get(0)?, row.try_get(1)?))
    }

    /// Whether the transaction committed, if the server can be brought to say.
    async fn inquire(&self) -> Option<bool> {
        let started = Instant::now();
        while let Some(left) = self.patience.checked_sub(started.elapsed()) {
            if let Ok(Ok((status, mark))) = tokio::time::timeout(left, self.ask(true)).await {
                match status.as_deref() {
                    Some("aborted") => return Some(false),
                    // After a crash, an id that never reached the log is given out again, to someone else.
                    Some("committed") => return (mark == self.mark).then_some(true),
                    _ => {}
                }
            }
            let pause =
                (started.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
            tokio::time::sleep(pause).await;
        }
        None
    }
}
