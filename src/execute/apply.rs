//! Writes the rows, each by the method that the physical plan has for its partition.

use super::ingest::Streamed;
use super::runner::Runner;
use crate::error::Result;
use crate::plan::bulk::{attach, load_table, swap};
use crate::plan::changes::Changes;
use crate::plan::chooser::Chooser;
use crate::plan::dml::insert;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::failure::Failure;
use crate::plan::physical::PhysicalPlan;
use crate::plan::program::Program;
use crate::plan::topology::Topology;
use crate::plan::{guards, modes};

pub(super) struct Applied {
    pub changes: Changes,
    /// How many rows were in scope before, if a guard needs to know.
    pub rows_in_scope: Option<u64>,
}

/// Does all but the exchange of swapped partitions, which has to wait for the commit.
pub(super) async fn apply(
    run: &mut Runner<'_>,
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

    // Streamed rows are in their load tables already.
    let unfilled = if streamed.is_some() {
        &[][..]
    } else {
        load_tables
    };
    let moved = run
        .send(load_table::fill_from_staging(
            write,
            table,
            &staged.table,
            unfilled,
        )?)
        .await?;

    let rows_in_scope = run.send(guards::rows_in_scope(write)).await?;
    let rows = staged.count - moved;
    let dml = Dml {
        operands,
        classified,
        routes: physical.dml.as_deref(),
        rows,
        swapped: &physical.swapped,
        is_large_and_unobserved: chooser.is_large_and_unobserved(rows),
    };
    let mut changes = run.send(statements(dml, chooser, physical)?).await?;

    let mut program = swap::prepare(write, table, load_tables)
        .followed_by(attach::partitions(table, load_tables));
    if chooser.loads_own_table() {
        program = program.followed_by(attach::own_table(write));
    }
    let replaced = run
        .send(program.followed_by(Topology::of(write).discard(write, classified)))
        .await?;

    let loaded = moved + streamed.map_or(0, |streamed| streamed.rows);
    changes.rows.skipped += staged.skipped;
    let mut parts = vec![changes, replaced, physical.bulk_changes(locked, loaded)];
    parts.extend(classified.map(|classified| classified.changes.clone()));
    parts.extend(streamed.map(|streamed| streamed.deleted.clone()));
    Ok(Applied {
        changes: Changes::sum(parts),
        rows_in_scope,
    })
}

/// The statements for the rows that are still staged.
fn statements<'a>(
    dml: Dml<'a>,
    chooser: &Chooser<'_>,
    physical: &PhysicalPlan,
) -> Result<Program<'a, Changes>> {
    let write = dml.operands.write;
    let has_rows = physical.dml_leaves().next().is_some();
    // Direct COPY has deleted what the mode replaces, and a new table has nothing to delete.
    let may_delete = !chooser.copies_directly() && !(write.creates() && physical.has_bulk_method());
    if !has_rows && !may_delete {
        return Ok(Program::ready(Changes::default()));
    }
    if chooser.copies_directly() {
        return Ok(insert::staged_rows(dml));
    }
    modes::of(&write.load.mode).statements(dml)
}
