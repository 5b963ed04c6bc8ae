//! Takes Postgres's own locks on tables that others are using, as at the commit gate.
//!
//! Each [try](crate::plan::tries) is short, and the next is made only once everyone who stood in
//! the way of the last has gone. Meanwhile the write [looks](crate::plan::holders) whether it is
//! in their way too.

use std::time::{Duration, Instant};

use super::session::Session;
use crate::error::{Error, Result};
use crate::plan::failure::Failure;
use crate::plan::holders::{self, Holders};
use crate::plan::settings;
use crate::plan::table_locks::TableLocks;
use crate::plan::tries::{BRIEF, Missed, Tries};
use crate::sql::fixed;

const POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(200);
const SAVEPOINT: &str = "pgwright_gate";

pub(super) async fn take(session: Session<'_>, locks: &TableLocks) -> Result<(), Failure> {
    let started = Instant::now();
    let Some(timeout) = try_lock(session, &locks.sql(false)).await? else {
        return Ok(());
    };
    if locks.is_gate() {
        let mark = holders::mark_gate(locks);
        session.connection.command(&mark).await?;
    }
    let waiting = Waiting {
        session,
        locks,
        started,
    };
    let mut tries = Tries::new(locks.mode, waiting.look().await?.deadlock_timeout);
    let mut length = BRIEF;
    loop {
        let tried = Instant::now();
        let left = session.lock_timeout.saturating_sub(started.elapsed());
        let lock = locks.sql_within(length.min(left));
        if try_lock(session, &lock).await?.is_none() {
            return Ok(());
        }
        let queued = tried.elapsed();
        let Some(holders) = waiting.until_worth_a_try(&tries).await? else {
            return Err(timeout.into());
        };
        let missed = Missed {
            queued,
            needed: tried.elapsed(),
            goes_first: holders.goes_first,
            met_autovacuum: holders.include_autovacuum,
        };
        length = tries.next(&missed, started.elapsed());
    }
}

/// Runs the SQL that takes the locks. Returns the server's error if they were not given.
async fn try_lock(session: Session<'_>, lock: &str) -> Result<Option<Error>> {
    let short = [settings::lock_timeout(POLL)];
    let usual = [settings::lock_timeout(session.lock_timeout)];
    let tried = tokio::try_join!(
        biased;
        session.savepoint(SAVEPOINT),
        session.set(&short),
        session.connection.command(lock)
    );
    match tried {
        Ok(_) => {
            // COMMIT takes locks too, as for a NOTIFY, and must not inherit the short timeout.
            tokio::try_join!(biased; session.release(SAVEPOINT), session.set(&usual))?;
            Ok(None)
        }
        // A timeout, or a deadlock that the next look will see too.
        Err(error) if matches!(error.code(), "55P03" | "40P01") => {
            session.undo(SAVEPOINT).await?;
            Ok(Some(error))
        }
        Err(error) => Err(error),
    }
}

struct Waiting<'a> {
    session: Session<'a>,
    locks: &'a TableLocks,
    started: Instant,
}

impl Waiting<'_> {
    /// Fails if the write must give way.
    async fn look(&self) -> Result<Holders, Failure> {
        let query = Holders::query(self.locks);
        let connection = self.session.connection;
        let (row, ()) = tokio::try_join!(
            biased;
            connection.query_one(&query, &[]),
            connection.command(fixed!("session/end_look.sql"))
        )?;
        let holders = Holders::read(&row)?;
        holders.give_way(self.locks, self.started.elapsed())?;
        Ok(holders)
    }

    /// Returns the last look, or `None` once the lock timeout has passed.
    async fn until_worth_a_try(&self, tries: &Tries) -> Result<Option<Holders>, Failure> {
        // Those who come later do not count, or steady readers would keep us waiting for ever.
        let mut in_the_way = self.look().await?.transactions;
        while self.started.elapsed() < self.session.lock_timeout {
            tokio::time::sleep((self.started.elapsed() / 10).clamp(POLL, SLOWEST_POLL)).await;
            let holders = self.look().await?;
            in_the_way.retain(|transaction| holders.transactions.contains(transaction));
            if in_the_way.is_empty() || !tries.waits_outside(holders.include_autovacuum) {
                return Ok(Some(holders));
            }
        }
        Ok(None)
    }
}
