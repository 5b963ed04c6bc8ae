//! Begins and ends a transaction of our own.

use std::time::{Duration, Instant};

use postgres_types::Type;

use super::citus;
use super::runner::Runner;
use super::session::Session;
use crate::driver::{Backend, Connection, Lease, Pool, Running, public};
use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::plan::context::TransactionOwner;
use crate::plan::step::{Effect, Step};
use crate::plan::{locks, settings};
use crate::sql::{Expr, Oids, Set, fixed};
use crate::syntax::name::{TableName, listed};

/// What became of a COMMIT whose answer was lost is asked for as long as the lock timeout, within
/// these bounds.
const SHORTEST_INQUIRY: Duration = Duration::from_secs(2);
const LONGEST_INQUIRY: Duration = Duration::from_secs(30);

pub(crate) struct OwnTransaction {
    pool: Pool,
    lease: Lease,
    running: Running,
    lock_timeout: Duration,
}

impl OwnTransaction {
    pub async fn begin(pool: &Pool, lock_timeout: Duration) -> Result<Self> {
        let settings = &settings::of(TransactionOwner::Write, lock_timeout);
        let setup = Set { settings }.to_string();
        let (lease, running) = pool.begin(lock_timeout, &setup).await?;
        Ok(Self::of(pool, lease, running, lock_timeout))
    }

    /// The same for work that a standby cannot do.
    pub async fn begin_writing(pool: &Pool, lock_timeout: Duration) -> Result<Self> {
        let transaction = Self::begin(pool, lock_timeout).await?;
        if transaction.running.id.is_none() {
            transaction.rollback().await;
            return Err(Error::standby());
        }
        Ok(transaction)
    }

    /// A transaction, with the step that begins it unless it has begun. Behind a pooler it has to
    /// have, since a statement can be cancelled only by the process and the transaction that run it.
    /// `None` if the connection was no good.
    pub(super) async fn lease(
        pool: &Pool,
        lock_timeout: Duration,
    ) -> Result<Option<(Self, Option<Step>)>> {
        let lease = pool.lease_within(lock_timeout).await?;
        if let Some(running) = pool.foresee(&lease) {
            let begin = Step::new("begin", fixed!("session/begin.sql"), Effect::Savepoint);
            return Ok(Some((
                Self::of(pool, lease, running, lock_timeout),
                Some(begin),
            )));
        }
        let Ok(running) = pool.begin_on(&lease).await else {
            lease.roll_back().await;
            return Ok(None);
        };
        Ok(Some((Self::of(pool, lease, running, lock_timeout), None)))
    }

    /// For a transaction that was begun by a step.
    pub(super) fn note_id(&mut self, id: Option<String>) {
        self.running.id = id;
    }

    fn of(pool: &Pool, lease: Lease, running: Running, lock_timeout: Duration) -> Self {
        Self {
            pool: pool.clone(),
            lease,
            running,
            lock_timeout,
        }
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn backend(&self) -> &Backend {
        &self.running.backend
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
        let error = match result {
            Ok(value) => {
                let committed = self
                    .connection()
                    .command(fixed!("session/commit.sql"))
                    .await;
                return self.conclude(committed).await.map(|()| value);
            }
            Err(error) => error,
        };
        let is_on_standby = self.running.id.is_none();
        self.rollback().await;
        if is_on_standby && error.code() == "25006" {
            return Err(Error::standby());
        }
        Err(error)
    }

    /// The same for a transaction whose writes may have reached other nodes. It also gives a
    /// warning if one of those has not finished the commit.
    pub async fn end_everywhere<T>(
        self,
        result: Result<T>,
        spans_nodes: bool,
    ) -> Result<(T, Option<String>)> {
        let pool = self.pool.clone();
        let pid = self.backend().pid;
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

    /// Takes the answer to the COMMIT.
    pub(super) async fn conclude(self, committed: Result<()>) -> Result<()> {
        let error = match committed {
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
            pool,
            lease,
            running,
            lock_timeout,
        } = self;
        lease.close();
        // On a standby there was nothing to commit.
        let Some(id) = running.id else {
            return Err(error);
        };
        let backend = running.backend;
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
