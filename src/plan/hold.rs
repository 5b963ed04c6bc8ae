//! Keeps other programs from coming to wait for a write that has yet to pass its commit gate.

use std::time::Duration;

use super::failure::{Failure, Hold};
use super::holders::Holders;
use super::locks;
use super::program::Program;
use super::step::{self, Effect, Step, TableLocks};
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

/// The steps that take the `hold`, for a write whose gate will lock the tables `gated`.
pub(crate) fn take(hold: Hold, table: &Table, gated: Vec<TableName>) -> Vec<Step> {
    match hold {
        Hold::Nothing => Vec::new(),
        // A long reader is waited for first, since writers would else have to wait for it too.
        Hold::Writers => vec![
            step::savepoint(REHEARSAL),
            locks::gate(gated),
            step::undo("let readers in again", REHEARSAL),
            locks::in_tries("keep writers out", entrances(table), against_writers(table)),
        ],
        Hold::Readers => vec![locks::gate(gated)],
    }
}

fn against_writers(table: &Table) -> LockMode {
    // A foreign key's check locks rows. It must get through, because its session has a lock on the
    // referring table, which ATTACH needs.
    if table.traits.referrers.is_empty() {
        LockMode::Exclusive
    } else {
        LockMode::ShareRowExclusive
    }
}

/// Gives way now if another program is in the way of the gate on these `tables` already, and waits
/// for us. It is for a batch, which cannot start over once it is at its gate.
pub(crate) fn look_ahead(tables: Vec<TableName>) -> Program<'static, ()> {
    let locks = TableLocks {
        tables,
        mode: LockMode::AccessExclusive,
    };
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
