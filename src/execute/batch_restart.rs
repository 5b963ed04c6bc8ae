//! Decides whether a job begins its batch again, after that has given way to another session.
//!
//! A write can undo only itself, and at the batch's gate nothing is left to undo. Nor would a
//! savepoint help: once a write has released its own, a session that waits for its rows waits for
//! the whole transaction. So the job begins another, and first keeps others out of the contested
//! tables.

use std::collections::BTreeSet;
use std::time::Duration;

use super::restart::Restarts;
use super::runner::Runner;
use super::session::Session;
use crate::error::{Error, Result};
use crate::plan::failure::Failure;
use crate::plan::holders::GaveWay;
use crate::plan::program::Program;
use crate::plan::{hold, locks, partners, settings};
use crate::syntax::name::{TableName, listed};

#[derive(Default)]
pub(crate) struct BatchRestarts {
    restarts: Restarts,
    contested: BTreeSet<TableName>,
    /// The shortest among the job's writes.
    lock_timeout: Option<Duration>,
    is_forbidden: bool,
}

impl BatchRestarts {
    /// For a job whose input cannot be read again.
    pub fn forbid(&mut self) {
        self.is_forbidden = true;
    }

    /// For each of the job's writes.
    pub fn wait_at_most(&mut self, lock_timeout: Duration) {
        let shortest = self.lock_timeout.unwrap_or(Duration::MAX);
        self.lock_timeout = Some(shortest.min(lock_timeout));
    }

    /// Returns the error, unless another try can help.
    pub fn admit(&mut self, error: Error) -> Result<()> {
        let gave_way = error.cause().and_then(|cause| cause.downcast_ref());
        match gave_way.cloned() {
            Some(GaveWay { remedy, contested }) if !self.is_forbidden => {
                self.contested.extend(contested);
                let cause = error;
                self.restarts.judge(Failure::Retry { cause, remedy })
            }
            _ => Err(error),
        }
    }

    /// Goes before the first write of each try.
    pub async fn keep_others_out(&self, session: Session<'_>) -> Result<()> {
        let tables = Vec::from_iter(self.contested.iter().cloned());
        if tables.is_empty() {
            return Ok(());
        }
        self.restarts.pause().await;
        let lock_timeout = self.lock_timeout.unwrap_or(session.lock_timeout);
        let session = Session {
            lock_timeout,
            ..session
        };
        // Each write sets its own.
        session.set(&[settings::lock_timeout(lock_timeout)]).await?;
        let mut runner = Runner::execute(session);
        runner.wanted_locks().subject = listed(tables.iter().map(TableName::plainly));
        match self.hold(&mut runner, tables).await {
            Ok(()) => Ok(()),
            Err(failure) => Err(runner.name_blockers(session, failure.into_error()).await),
        }
    }

    async fn hold(&self, runner: &mut Runner<'_>, tables: Vec<TableName>) -> Result<(), Failure> {
        let partners = runner.send(partners::find(&tables)).await?;
        let mut steps: Vec<_> = tables.iter().map(locks::exclusive).collect();
        let hold = self.restarts.escalation.hold;
        steps.extend(hold::take(hold, tables.clone(), &partners, tables));
        runner.send(Program::of(steps)).await
    }
}
