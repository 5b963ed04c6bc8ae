//! Keeps other programs from coming to wait for a write that has yet to pass its commit gate.

use std::time::Duration;

use super::failure::{Failure, Hold};
use super::holders::Holders;
use super::locks;
use super::partners::{self, Partners};
use super::program::Program;
use super::step::{self, Effect, Step};
use super::table_locks::TableLocks;
use crate::driver::Row;
use crate::sql::LockMode;
use crate::syntax::name::TableName;
use crate::table::Table;

const REHEARSAL: &str = "pgwright_rehearsal";

/// The table that queries name, after its root if it is a partition.
pub(crate) fn entrances(table: &Table) -> Vec<TableName> {
    let mut tables = vec![table.lock_name().clone(), table.name.clone()];
    tables.dedup();
    tables
}

/// The steps that take the `hold` on a table's `entrances` and its `partners`, for a write whose
/// gate will lock the tables `gated`. If there are none, readers are neither awaited nor kept out.
pub(crate) fn take(
    hold: Hold,
    entrances: Vec<TableName>,
    partners: &Partners,
    gated: Vec<TableName>,
) -> Vec<Step> {
    if hold == Hold::Nothing {
        return Vec::new();
    }
    let against_writers = against_writers(partners);
    let partner_mode = if partners.excludes_row_locks {
        against_writers
    } else {
        LockMode::ShareRowExclusive
    };
    // A session may write to a partner before the table or after it, so both are locked in one try.
    let keep_out = |purpose, tables, mode| {
        let locks = TableLocks::new(tables, mode).with_partners(&partners.lockable, partner_mode);
        locks::in_tries(purpose, locks)
    };
    let keep_writers_out = keep_out("keep writers out", entrances, against_writers);
    let mut steps = Vec::from_iter(partners::reserve(partners));
    if gated.is_empty() {
        steps.push(keep_writers_out);
    } else if hold == Hold::Readers {
        steps.push(keep_out(
            "keep readers out",
            gated,
            LockMode::AccessExclusive,
        ));
    } else {
        // A long reader is waited for first, since writers would else have to wait for it too.
        steps.extend([
            step::savepoint(REHEARSAL),
            locks::gate(gated),
            step::undo("let readers in again", REHEARSAL),
            keep_writers_out,
        ]);
    }
    steps
}

/// A session that has locked a row can come to wait for the table, so it is kept out too.
fn against_writers(partners: &Partners) -> LockMode {
    // A foreign key's check locks rows. It must get through if its session can have a lock on the
    // referring table, which ATTACH needs.
    if partners.has_other_referrer {
        LockMode::ShareRowExclusive
    } else {
        LockMode::Exclusive
    }
}

/// Gives way now if another program is in the way of the gate on these `tables` already, and waits
/// for us. It is for a batch, which cannot start over once it is at its gate.
pub(crate) fn look_ahead(tables: Vec<TableName>) -> Program<'static, ()> {
    let locks = TableLocks::new(tables, LockMode::AccessExclusive);
    let purpose = "see whether a session that uses the table waits for this write";
    let step = Step::new(purpose, Holders::query(&locks), Effect::Inspect);
    Program::query(step, (), move |rows| -> Result<(), Failure> {
        let holders = Holders::read(Row::only(rows)?)?;
        if !holders.include_another_program() {
            return Ok(());
        }
        holders.give_way(&locks, Duration::ZERO)
    })
}
