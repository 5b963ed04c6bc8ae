//! Writes the rows, each by the method that the physical plan has for its partition.

use super::ingest::Streamed;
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
    streamed: Option<&Streamed>,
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
    let mut filled = streamed.iter().flat_map(|streamed| &streamed.load_tables);
    if !filled.all(|name| physical.makes_use_of(name)) {
        return Err(Failure::FallBack(Reason::new(
            "several values share a new partition",
        )));
    }

    // Streamed rows are in their load tables already.
    let unfilled = if streamed.is_some() {
        &[][..]
    } else {
        load_tables
    };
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
    let takes_shortcut = physical.has_bulk_method() || dml.may_join;
    let statements = partners::without_waiting(write, locked, physical.statements(dml)?);
    let program = guards::rows_in_scope(write)
        .zip(statements)
        .zip(ledger::subscribers(write, locked));
    let ((rows_in_scope, mut changes), subscribers) = runner.send(program).await?;
    runner
        .assume(replace::recheck(dml, changes.rows.deleted))
        .await?;

    let mut program =
        swap::prepare(table, load_tables).then(attach::partitions(write, table, load_tables));
    if chooser.loads_own_table() {
        program = program.then(attach::own_table(write));
    }
    if takes_shortcut && let Some(known) = chooser.observers() {
        program = program.then(observers::none_has_come(write, table, known));
    }
    runner
        .send(program.then(Topology::of(write).discard(write, classified)))
        .await?;

    let loaded = moved + streamed.map_or(0, |streamed| streamed.rows);
    changes.rows.skipped += staged.skipped;
    let mut parts = vec![changes, edges, physical.bulk_changes(locked, loaded)];
    parts.extend(classified.map(|classified| classified.changes.clone()));
    parts.extend(streamed.map(|streamed| streamed.changes.clone()));
    Ok(Applied {
        changes: Changes::sum(parts),
        rows_in_scope,
        subscribers,
    })
}
