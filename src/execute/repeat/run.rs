//! Sends a repeated write: in one round trip up to its DML, and in a second to its end.

use futures_util::FutureExt;

use super::memos::{MemoKey, Memos};
use super::ready::{self, Place, Repeat};
use crate::catalog;
use crate::driver::Pool;
use crate::error::{Error, Result};
use crate::execute::attempt::Attempt;
use crate::execute::flight::Flight;
use crate::execute::ingest::Rows;
use crate::execute::memo::Memo;
use crate::execute::request::Outcome;
use crate::execute::runner::Runner;
use crate::execute::session::{Session, UndoIfDropped};
use crate::execute::span;
use crate::execute::transaction::OwnTransaction;
use crate::plan::bound::assumptions;
use crate::plan::context::TransactionOwner;
use crate::plan::failure::{Escalation, Failure};
use crate::plan::ledger;
use crate::plan::settings::Settings;
use crate::plan::step::{self, Effect, Step};
use crate::report::Report;
use crate::request::load::Load;
use crate::source::Input;
use crate::sql::{Expr, Release, Set, fixed};
use crate::syntax::name::Ident;

const SAVEPOINT: &str = "pgwright_repeat";

impl Memos {
    /// Sends the write as a repeat. `None` if it has to be one of staged rows: no earlier write has
    /// left a memo, the rows are many or not plainly fit, or it has failed. Nothing is changed then.
    pub async fn repeat(
        &self,
        key: Option<&MemoKey>,
        load: &Load,
        place: Place<'_>,
        input: &mut Input<'_>,
    ) -> Result<Option<Outcome>> {
        let Some(memo) = key.and_then(|key| self.get(key)) else {
            return Ok(None);
        };
        // Rows that are read only once must be encoded for the types that the table has now.
        let is_read_once = matches!(input, Input::Feed(feed) if !feed.replayable());
        if is_read_once && !is_unaltered(&memo, load, place).await? {
            return Ok(None);
        }
        match (ready::read(&memo, load, place, input).await, place) {
            (None, _) => Ok(None),
            (Some(repeat), Place::Alone(pool)) => repeat.alone(pool).await,
            (Some(repeat), Place::InBatch(session) | Place::InCallers(session)) => {
                repeat.within(session).await
            }
        }
    }
}

impl Repeat<'_> {
    /// Writes in a transaction of its own, and commits.
    async fn alone(mut self, pool: &Pool) -> Result<Option<Outcome>> {
        let lock_timeout = self.write.load.lock_timeout;
        let Some((mut transaction, begin)) = OwnTransaction::lease(pool, lock_timeout).await?
        else {
            return Ok(None);
        };
        let settings = assumptions::settings(&self.write);
        let mut flight = self.flight(transaction.session(), begin, &settings).await;
        let report = match self.attempt(transaction.session(), &mut flight).await {
            Ok(report) => report,
            Err(error) => {
                transaction.rollback().await;
                return start_over(error);
            }
        };
        transaction.note_id(flight.opened.pop());
        let connection = transaction.connection();
        let commit = connection.command(fixed!("session/commit.sql"));
        let (landed, committed) = tokio::join!(biased; flight.land(connection), commit);
        match transaction.conclude(committed).await {
            Ok(()) => Ok(Some(self.outcome(report.committed()))),
            // The second is a deferred trigger that has waited for only a part of the lock timeout.
            Err(error) if matches!(error.code(), "25P02" | "55P03") => {
                start_over(landed.err().unwrap_or(error))
            }
            Err(error) => Err(error),
        }
    }

    /// The same under a savepoint, in a transaction that goes on.
    async fn within(mut self, session: Session<'_>) -> Result<Option<Outcome>> {
        let settings = assumptions::settings(&self.write);
        let savepoint = Some(step::savepoint(SAVEPOINT));
        let mut flight = self.flight(session, savepoint, &settings).await;
        let mut guard = UndoIfDropped::new(session, SAVEPOINT);
        let report = self.attempt(session, &mut flight).await;
        let landed = match report {
            Ok(report) => {
                guard.expect_release();
                flight.hold(closing(&settings, &flight.opened));
                flight.land(session.connection).await.map(|()| report)
            }
            Err(error) => Err(error),
        };
        guard.disarm();
        match landed {
            Ok(report) => Ok(Some(self.outcome(report))),
            Err(error) if flight.has_flown && session.undo(SAVEPOINT).await.is_err() => Err(error),
            Err(error) => start_over(error),
        }
    }

    fn outcome(&self, report: Report) -> Outcome {
        span::note_tries(1, false);
        Outcome::new(self.write.table().name.clone(), report.since(self.started))
    }

    async fn flight(
        &mut self,
        session: Session<'_>,
        first: Option<Step>,
        settings: &Settings,
    ) -> Flight {
        let parameters = std::mem::take(&mut self.parameters);
        let mut flight = Flight::new(session.connection, self.unaltered.clone(), parameters).await;
        flight.hold(first);
        flight.hold_opening(assumptions::open(&self.write, settings));
        flight
    }

    async fn attempt(&self, session: Session<'_>, flight: &mut Flight) -> Result<Report> {
        let write = &self.write;
        // Such a write has a round trip to spare, and with it a second try costs little.
        let waits_for_claim = write.context.owner == TransactionOwner::Write && flight.is_direct();
        let mut runner = Runner::assuming(session, flight);
        let writing = async {
            let claim = ledger::claim(write.load, &write.catalog, None);
            let earlier = if waits_for_claim {
                runner.send(claim).await?
            } else {
                runner.assume(claim).await?
            };
            if let Some(earlier) = earlier {
                return Ok(earlier);
            }
            let attempt = Attempt {
                write,
                escalation: &Escalation::default(),
                holds_lock: false,
                started: self.started,
            };
            Ok(attempt
                .run(&mut runner, Rows::Staged(&self.rows))
                .await?
                .report)
        };
        writing.boxed().await.map_err(Failure::into_error)
    }
}

async fn is_unaltered(memo: &Memo, load: &Load, place: Place<'_>) -> Result<bool> {
    let name = &load.target.name;
    let table = &memo.columns.table;
    let is_current = match place {
        Place::Alone(pool) => {
            let lease = pool.lease_within(load.lock_timeout).await?;
            let is_current = catalog::is_current(lease.connection(), name, table).await;
            is_current.inspect(|_| lease.give_back())
        }
        Place::InBatch(session) | Place::InCallers(session) => {
            let (set, is_current, released) = tokio::join!(
                biased;
                session.savepoint(SAVEPOINT),
                catalog::is_current(session.connection, name, table),
                session.undo(SAVEPOINT)
            );
            set.and(released).and(is_current)
        }
    };
    is_current.or_else(start_over)
}

/// Puts the `settings` back as they were `before`, since they outlast the release of a savepoint.
fn closing(settings: &Settings, before: &[String]) -> [Step; 2] {
    let names = settings.iter().map(|(name, _)| *name);
    let settings: &Settings = &names
        .zip(before.iter().map(|value| Expr::literal(value)))
        .collect();
    let release = Release {
        name: &Ident::new(SAVEPOINT),
        undo: false,
    };
    [
        Step::new("put the settings back", Set { settings }, Effect::Setting),
        Step::new("keep the write", release, Effect::Savepoint),
    ]
}

/// The default is the answer that leads to a write of staged rows.
fn start_over<T: Default>(error: Error) -> Result<T> {
    // Whoever cancelled the statement would not want it run again.
    if error.code() == "57014" {
        return Err(error);
    }
    tracing::debug!(%error, "starting over with staged rows");
    Ok(T::default())
}
