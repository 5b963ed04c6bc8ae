//! Locks the table, makes it ready, and asks what only holds under that lock.

use super::runner::Runner;
use crate::plan::bulk::{limits, observers, swappable};
use crate::plan::changes::Changes;
use crate::plan::chooser::Chooser;
use crate::plan::failure::{Escalation, Failure, Hold};
use crate::plan::locked::{LockedTable, TableLock};
use crate::plan::logical::LogicalWrite;
use crate::plan::partners::{self, Partners};
use crate::plan::program::Program;
use crate::plan::table_locks::TableLocks;
use crate::plan::topology::Topology;
use crate::plan::{ddl, exclusion, hold, locks, sharing};

/// Takes the table's lock unless it `is_held`, and sees what other writers have done before it.
pub(super) async fn take(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    escalation: &Escalation,
    lock: TableLock,
    is_held: bool,
) -> Result<LockedTable, Failure> {
    let topology = Topology::of(write);
    let mut partners = Partners::default();
    if lock.hold != Hold::Nothing {
        let entrances = hold::entrances(write.table());
        partners = runner.send(partners::of(write, &entrances)).await?;
        partners.excludes_row_locks = lock.excludes_everyone;
    }
    let at_table_lock = |failure| sharing::at_table_lock(write, failure);
    let advisory = sharing::lock_table(write, lock, is_held);
    let hold = sharing::hold_table(write, lock, &partners);
    let mut may_wait = advisory.is_some() || !hold.is_empty();
    runner
        .assume(topology.before_lock(escalation).then(Program::of(advisory)))
        .await
        .map_err(at_table_lock)?;
    // Maintenance is waited for before the hold, since writers would else have to wait for it too.
    let slice = reserve_slice(runner, write, lock).await?;
    runner
        .send(Program::of(hold))
        .await
        .map_err(at_table_lock)?;
    if let Some(slice) = slice {
        runner.send(Program::from(exclusion::take(slice))).await?;
        may_wait = true;
    }
    let now = if may_wait {
        runner.look_again(&write.load.target).await?
    } else {
        None
    };
    let locked = LockedTable::new(write, lock, now)?;
    runner.send(topology.after_lock()).await?;
    Ok(locked)
}

/// Finds the tables that every other writer must be kept out of, if any, and keeps DDL from them.
async fn reserve_slice(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    lock: TableLock,
) -> Result<Option<TableLocks>, Failure> {
    let mut reserved = Vec::new();
    // A partition can be attached until its parent is reserved, so the last look must find no more.
    while let Some(slice) = runner.send(exclusion::find(write, lock)).await? {
        if slice.tables == reserved {
            return Ok(Some(slice));
        }
        runner.send(Program::from(locks::reserve(&slice))).await?;
        reserved = slice.tables;
    }
    Ok(None)
}

/// Applies the pre-load flags, and creates the table or adds to it. The changes are the rows that a
/// flag removed.
///
/// A new table gets its index here only if it `indexes_now`.
pub(super) async fn make_ready(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: LockedTable,
    indexes_now: bool,
) -> Result<(LockedTable, Changes), Failure> {
    let mut program = ddl::clear(write, &locked).followed_by(ddl::create_or_alter(write, &locked));
    if indexes_now {
        program = program.followed_by(ddl::index(write));
    }
    let cleared = runner
        .send(Topology::of(write).around_ddl(write, &locked, program))
        .await?;
    if !write.creates() && !write.adds_columns() {
        return Ok((locked, cleared));
    }
    let now = runner.look_again(&write.load.target).await?;
    match now.as_ref().and_then(|now| now.table.as_ref()) {
        Some(defined) => Ok((locked.redefined(write, defined)?, cleared)),
        None => Ok((locked, cleared)),
    }
}

/// Tells the chooser what the catalog has against the bulk methods.
pub(super) async fn probe<'a>(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    chooser: Chooser<'a>,
) -> Result<Chooser<'a>, Failure> {
    let table = &locked.table;
    let chooser = chooser.with_table(locked);
    if !chooser.needs_observers() {
        return Ok(chooser);
    }
    let mut of_predicate = Program::ready(None);
    if chooser.copies_directly() {
        of_predicate = limits::unstable_predicate(write);
    }
    let (observers, unstable) = runner
        .send(observers::find(write, table).zip(of_predicate))
        .await?;
    let chooser = chooser
        .with_observers(observers)
        .with_unstable_predicate(unstable);

    // Each question is asked only of the partitions that the one before has left.
    let leaves = chooser.swap_candidates(locked);
    let pruned = runner
        .send(swappable::pruned(write, table, &leaves))
        .await?;
    let chooser = chooser.with_unswappable(pruned);
    let leaves = chooser.swap_candidates(locked);
    let blocked = runner.send(swappable::blockers(table, &leaves)).await?;
    let chooser = chooser.with_unswappable(blocked);
    let leaves = chooser.swap_candidates(locked);
    let uncovered = runner
        .send(swappable::predicate_coverage(write, table, &leaves))
        .await?;
    Ok(chooser.with_unswappable(uncovered))
}
