//! Who keeps a write from a table lock, and whether the write must give way to them.
//!
//! A write waits for such a lock outside the lock queue, where Postgres finds no deadlock. So it
//! looks for itself, and gives way when a session that it waits for is queued behind it. Where
//! commit gates wait for each other, nobody is queued, so the lowest pid joins the queue: the next
//! then gives way, and cannot take its lock back before the first has passed.

use std::time::Duration;

use super::failure::{Failure, Remedy};
use super::locks::GATE_CLASS;
use super::table_locks::TableLocks;
use crate::driver::Row;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::{Expr, LockHolders, MarkGate};
use crate::syntax::name::{TableName, listed};

/// How long a write goes on waiting for a lock while its other locks keep writers waiting.
const LONGEST_STALL: Duration = Duration::from_secs(4);

pub(crate) struct Holders {
    pub transactions: Vec<String>,
    /// Whether gates wait for each other, and ours is the one to join the queue.
    pub goes_first: bool,
    /// Whether one of the holders is queued behind us, and so will never let go.
    waits_for_us: bool,
    /// Whether that session is no pgwright write, and so ignores our advisory locks.
    is_another_program: bool,
    /// Whether writers are queued behind a lock that we have on the tables or their partners.
    writers_wait: bool,
    /// The positions of the locks that someone is in the way of.
    contested: Vec<i32>,
    pub deadlock_timeout: Duration,
    pub include_autovacuum: bool,
}

/// The cause of an error with which a write gave way. A job learns from it how to start over.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the write gave way to another session")]
pub(crate) struct GaveWay {
    pub remedy: Remedy,
    /// The tables that others were using.
    pub contested: Vec<TableName>,
}

impl Holders {
    pub fn query(locks: &TableLocks) -> String {
        let query = LockHolders {
            locks: &locks.wanted(),
            class: GATE_CLASS,
            is_marked: locks.is_gate(),
        };
        query.to_string()
    }

    pub fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            transactions: row.get(0)?,
            goes_first: row.get(1)?,
            waits_for_us: row.get(2)?,
            is_another_program: row.get(3)?,
            writers_wait: row.get(4)?,
            contested: row.get(5)?,
            deadlock_timeout: Duration::from_millis(row.count(6)?),
            include_autovacuum: row.get(7)?,
        })
    }

    /// Fails if a write that has `waited` so long for its `locks` must let go of what it holds.
    pub fn give_way(&self, locks: &TableLocks, waited: Duration) -> Result<(), Failure> {
        let contested = locks.at(&self.contested);
        let tables = listed(contested.iter().take(3).map(TableName::plainly));
        let gave_way = |remedy, message| {
            let cause = GaveWay { remedy, contested };
            let cause = Error::new(ErrorKind::Conflict, message).caused_by(cause);
            Err(Failure::Retry { cause, remedy })
        };
        if self.waits_for_us {
            let remedy = if self.is_another_program {
                Remedy::HoldEarlier
            } else {
                Remedy::ExcludeWriters
            };
            let message = format!(
                "the commit waits for a session that uses {tables}, and that session waits for \
                 this write. Try again, or make the partitions ahead"
            );
            return gave_way(remedy, message);
        }
        if self.writers_wait && waited >= LONGEST_STALL && !self.contested.is_empty() {
            let message = format!(
                "the commit waits for a long query on {tables}, and has kept writers waiting for \
                 {LONGEST_STALL:?}. Try again when that query has ended"
            );
            return gave_way(Remedy::AwaitReaders, message);
        }
        Ok(())
    }

    /// Whether another program's session is in the way, and waits for us.
    pub fn include_another_program(&self) -> bool {
        self.is_another_program
    }
}

/// The statement that tells other writes that we wait at the gate of these tables.
pub(crate) fn mark_gate(locks: &TableLocks) -> String {
    let name = |table: &TableName| Expr::literal(&table.to_string());
    let mark = MarkGate {
        class: GATE_CLASS,
        tables: &locks.tables.iter().map(name).collect::<Vec<_>>(),
    };
    mark.to_string()
}
