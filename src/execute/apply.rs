//! Writes the rows, each by the method that the physical plan has for its partition.

use super::ingest::Loaded;
use super::jobs::Jobs;
use super::runner::Runner;
use crate::plan::bulk::{attach, load_table, observers, swap};
use crate::plan::changes::Changes;
use crate::plan::chooser::Chooser;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::dml::replace;
use crate::plan::failure::Failure;
use crate::plan::ledger::{self, Subscribers};
use crate::plan::obstacles::Reason;
use crate::plan::physical::PhysicalPlan;
use crate::plan::topology::Topology;
use crate::plan::{guards, partners};

pub(super) struct Applied {
    pub changes: Changes,
    /// How many rows were in scope before, if a guard needs to know.
    pub rows_in_scope: Option<u64>,
    pub subscribers: Subscribers,
}

/// Does all but count and exchange the swapped partitions, which has to wait for the commit.
pub(super) async fn apply(
    runner: &mut Runner<'_>,
    operands: Operands<'_>,
    classified: Option<&Classified>,
    loaded: &Loaded,
    jobs: &mut Jobs,
    chooser: &Chooser<'_>,
    physical: &PhysicalPlan,
) -> Result<Applied, Failure> {
    let Operands {
        write,
        locked,
        staged,
        ..
    } = operands;
    let table = &locked.table;
    let load_tables = &physical.load_tables;

    // A load table that was filled and never attached would lose its rows without a word.
    let mut filled = loaded.load_tables.iter();
    if !filled.all(|filled| physical.makes_use_of(&filled.name)) {
        return Err(Failure::FallBack(Reason::new(
            "several values share a new partition",
        )));
    }

    let mut unfilled = load_tables.clone();
    unfilled.retain(|load_table| !loaded.has_filled(load_table));
    let unfilled = &unfilled[..];
    let fill = load_table::fill_from_staging(write, table, &staged.table, unfilled)?;
    let (edges, moved) = runner
        .send(swap::reserve(table, unfilled).then(fill))
        .await?;

    let rows = staged.count - moved;
    let dml = Dml {
        operands,
        classified,
        routes: physical.dml.as_deref(),
        rows,
        swapped: &physical.swapped,
        may_join: chooser.may_join(rows),
    };
    let takes_shortcut = physical.has_bulk_method() || dml.may_join || chooser.may_compare();
    let statements = partners::without_waiting(write, locked, physical.statements(dml)?);
    let program = guards::rows_in_scope(write)
        .zip(statements)
        .zip(ledger::subscribers(write, locked));
    let ((rows_in_scope, mut changes), subscribers) = runner.send(program).await?;
    runner
        .assume(replace::recheck(dml, changes.rows.deleted))
        .await?;

    jobs.adopt(runner, table, load_tables).await?;
    let mut unindexed = load_tables.clone();
    unindexed.retain(|load_table| !jobs.has(load_table));
    let mut program =
        swap::prepare(table, &unindexed).then(attach::partitions(write, table, load_tables));
    if chooser.loads_own_table() {
        program = program.then(attach::own_table(write));
    }
    if takes_shortcut && let Some(known) = chooser.observers() {
        program = program.then(observers::none_has_come(write, table, known));
    }
    runner
        .send(program.then(Topology::of(write).discard(write, classified)))
        .await?;

    changes.rows.skipped += staged.skipped;
    let in_bulk = physical.bulk_changes(locked, moved + loaded.rows);
    let mut parts = vec![changes, edges, in_bulk, loaded.changes.clone()];
    parts.extend(classified.map(|classified| classified.changes.clone()));
    Ok(Applied {
        changes: Changes::sum(parts),
        rows_in_scope,
        subscribers,
    })
}
