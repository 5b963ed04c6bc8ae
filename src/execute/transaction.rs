//! Begins and ends a transaction of our own.

use std::time::{Duration, Instant};

use postgres_types::Type;

use super::citus;
use super::runner::Runner;
use super::session::Session;
use crate::driver::{Backend, Connection, Lease, Pool, public};
use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::plan::context::TransactionOwner;
use crate::plan::{locks, settings};
use crate::sql::{Expr, Oids, fixed};
use crate::syntax::name::{TableName, listed};

/// What became of a COMMIT whose answer was lost is asked for as long as the lock timeout, within
/// these bounds.
const SHORTEST_INQUIRY: Duration = Duration::from_secs(2);
const LONGEST_INQUIRY: Duration = Duration::from_secs(30);

pub(crate) struct OwnTransaction {
    lease: Lease,
    backend: Backend,
    id: String,
    lock_timeout: Duration,
}

impl OwnTransaction {
    pub async fn begin(pool: &Pool, lock_timeout: Duration) -> Result<Self> {
        let settings = settings::of(TransactionOwner::Write, lock_timeout);
        // The pool notices a dead connection only when it is used, and a restart leaves it full of
        // them.
        let mut spare = pool.size();
        loop {
            let lease = pool.lease().await?;
            let connection = lease.connection();
            let session = Session {
                connection,
                lock_timeout,
            };
            let begun = tokio::try_join!(
                biased;
                connection.command(fixed!("session/begin.sql")),
                session.set(&settings),
                Backend::identify(connection)
            );
            match begun {
                Ok(((), (), (backend, id))) => {
                    return Ok(Self::of(lease, backend, id, lock_timeout));
                }
                Err(error) if error.kind() == ErrorKind::Connection && spare > 0 => spare -= 1,
                Err(error) => return Err(error),
            }
        }
    }

    /// The transaction `id`, which has begun on `lease`.
    pub(super) fn of(
        mut lease: Lease,
        backend: Backend,
        id: String,
        lock_timeout: Duration,
    ) -> Self {
        lease.note_transaction(backend.clone(), Some(id.clone()));
        Self {
            lease,
            backend,
            id,
            lock_timeout,
        }
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    pub fn connection(&self) -> Connection<'_> {
        self.lease.connection()
    }

    /// The same for the user's own statements.
    pub fn client(&self) -> &public::Client {
        self.lease.client()
    }

    pub fn session(&self) -> Session<'_> {
        Session {
            connection: self.connection(),
            lock_timeout: self.lock_timeout,
        }
    }

    pub async fn rollback(self) {
        self.lease.roll_back().await;
    }

    /// Commits if `result` is good, and rolls back if not.
    pub async fn end<T>(self, result: Result<T>) -> Result<T> {
        if result.is_ok() {
            self.commit(fixed!("session/commit.sql")).await?;
        } else {
            self.rollback().await;
        }
        result
    }

    /// The same for a transaction whose writes may have reached other nodes. It also gives a
    /// warning if one of those has not finished the commit.
    pub async fn end_everywhere<T>(
        self,
        result: Result<T>,
        spans_nodes: bool,
    ) -> Result<(T, Option<String>)> {
        let pool = self.lease.pool().clone();
        let pid = self.backend.pid;
        let value = self.end(result).await?;
        let doubt = if spans_nodes {
            citus::doubt(&pool, pid).await
        } else {
            None
        };
        Ok((value, doubt))
    }

    /// The gate for tables that gained partitions in earlier writes.
    pub async fn pass_gate(&self, tables: Vec<TableName>, lock_timeout: Duration) -> Result<()> {
        let session = Session {
            lock_timeout,
            ..self.session()
        };
        let quoted: Vec<Expr> = tables
            .iter()
            .map(|table| Expr::literal(&table.to_string()))
            .collect();
        let oids = self
            .connection()
            .query_one(&Oids { tables: &quoted }.to_string(), &[])
            .await?;
        let mut runner = Runner::execute(session);
        runner.wanted_locks().subject = listed(tables.iter().map(TableName::plainly));
        runner.wanted_locks().relations = oids.get(0)?;
        self.connection()
            .command(fixed!("session/check_constraints.sql"))
            .await?;
        match runner.run([locks::gate(tables)]).await {
            Ok(()) => Ok(()),
            Err(error) => Err(runner.name_blockers(session, error).await),
        }
    }

    pub(super) async fn commit(self, sql: &str) -> Result<()> {
        let error = match self.connection().command(sql).await {
            Ok(()) => {
                self.lease.give_back();
                return Ok(());
            }
            // Citus reports a worker that is lost here as an internal error.
            Err(error) if error.code() == "XX000" => citus::reword(error),
            Err(error) => error,
        };
        if error.kind() == ErrorKind::Connection {
            return self.settle_lost_commit(error).await;
        }
        self.rollback().await;
        Err(error)
    }

    /// Asks the server what became of a COMMIT whose connection was lost with `error`.
    async fn settle_lost_commit(self, error: Error) -> Result<()> {
        let Self {
            lease,
            backend,
            id,
            lock_timeout,
        } = self;
        let pool = lease.pool().clone();
        drop(lease);
        let limit = lock_timeout.clamp(SHORTEST_INQUIRY, LONGEST_INQUIRY);
        let started = Instant::now();
        while let Some(left) = limit.checked_sub(started.elapsed()) {
            if let Ok(Ok((status, mark))) =
                tokio::time::timeout(left, status(&pool, &backend, &id)).await
            {
                match status.as_deref() {
                    Some("aborted") => {
                        return Err(error.advise(
                            ErrorKind::Connection,
                            "The server says that nothing was written. Try again",
                        ));
                    }
                    Some("committed") if mark == backend.restart_mark => return Ok(()),
                    // After a crash, an id that never reached the log is given out again, to
                    // someone else.
                    Some("committed") => break,
                    _ => {}
                }
            }
            let pause =
                (started.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
            tokio::time::sleep(pause).await;
        }
        let remedy = message!(
            "That was during COMMIT, and the server could not say how transaction {id} ended. Look \
             at the table before you try again; with {} a second try is always safe",
            OptionName::RunId
        );
        Err(error.advise(ErrorKind::CommitUnknown, remedy))
    }
}

/// The status of transaction `id`, and the server's restart mark. Ends its session if the COMMIT
/// never reached it.
async fn status(pool: &Pool, backend: &Backend, id: &str) -> Result<(Option<String>, String)> {
    let lease = pool.lease().await?;
    let params = [
        (&id as _, Type::TEXT),
        (&backend.restart_mark as _, Type::TEXT),
    ];
    let row = lease
        .connection()
        .query_one(fixed!("session/outcome.sql"), &params)
        .await?;
    lease.give_back();
    Ok((row.get(0)?, row.get(1)?))
}
