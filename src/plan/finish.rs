//! The last steps of a write: deferred constraints, sequences, temporary tables and the commit
//! gate.

use std::collections::BTreeSet;

use super::changes::Changes;
use super::context::TransactionOwner;
use super::locked::LockedTable;
use super::logical::LogicalWrite;
use super::program::Program;
use super::staging::{StagedRows, Staging};
use super::step::{self, Effect, Step};
use super::{ddl, hold, locks, partitions};
use crate::request::mode::Action;
use crate::sql::{self, Expr, MoveSequence, Truncate, fixed};
use crate::syntax::name::{Ident, Literal, TableName};
use crate::table::axis::Axis;
use crate::table::{Sequence, Table};

#[derive(askama::Template)]
#[template(path = "bound/note_edge.sql")]
struct NoteEdge<'a> {
    column: &'a Ident,
    rows: &'a Expr,
    ascending: bool,
}

/// The tables whose readers the commit must wait for, because they gained a partition.
pub(crate) fn tables_to_gate(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
) -> BTreeSet<TableName> {
    if write.load.commit_gate {
        partitions::create::tables_to_gate(locked)
    } else {
        BTreeSet::new()
    }
}

/// The tables that are gone, so that the gate of a batch no longer waits for them.
pub(crate) fn dropped_tables(write: &LogicalWrite<'_>, locked: &LockedTable) -> Vec<TableName> {
    let nodes = ddl::dropped(write, locked)
        .into_iter()
        .flat_map(|old| &old.tree.nodes);
    nodes.map(|node| node.name.clone()).collect()
}

/// Deferred constraints and triggers otherwise run in COMMIT: never in a dry run, after a sequence
/// has moved, behind the gate, where they would hold up readers, and too late to find the input row
/// that they refuse.
pub(crate) fn check_constraints(
    write: &LogicalWrite<'_>,
    table: &Table,
    gate: &BTreeSet<TableName>,
) -> Program<'static, ()> {
    let is_needed = table.traits.defers_constraint
        || write.load.dry_run
        || !gate.is_empty()
        || !given_sequences(write, table).is_empty();
    if !is_needed || write.context.owner != TransactionOwner::Write || write.context.is_script {
        return Program::nothing();
    }
    Step::new(
        "check deferred constraints",
        fixed!("session/check_constraints.sql"),
        Effect::Write,
    )
    .into()
}

/// The columns that have a sequence, and that the input gives values for.
fn given_sequences<'t>(
    write: &LogicalWrite<'_>,
    table: &'t Table,
) -> Vec<(&'t Ident, &'t Sequence)> {
    let given = table.columns.iter().filter(|column| {
        write.stores(&column.name) && Axis::of(&column.traits.bare_name) == Some(Axis::Number)
    });
    given
        .filter_map(|column| Some((&column.name, column.traits.sequence.as_ref()?)))
        .collect()
}

/// Moves each sequence past the values that the input gave. Returns a warning for each that the
/// role may not move.
///
/// No rollback moves a sequence back, so this comes as late as it can.
pub(crate) fn move_sequences(
    write: &LogicalWrite<'_>,
    table: &Table,
    staged: &StagedRows,
    changes: &Changes,
) -> Program<'static, Vec<String>> {
    if write.context.will_roll_back || !changes.may_include(&[Action::Insert, Action::Update]) {
        return Program::ready(Vec::new());
    }
    let savepoint = "pgwright_sequence";
    let mut steps = Vec::new();
    let mut warnings = Vec::new();
    for (column, sequence) in given_sequences(write, table) {
        let name = sequence.name.plainly();
        if !sequence.movable {
            warnings.push(format!(
                "sequence {name} was not moved past the given values of {column}, and may repeat \
                 one. To allow it: GRANT SELECT, UPDATE ON SEQUENCE {name}"
            ));
            continue;
        }
        let mut rows = staged.rows();
        if staged.bound.is_some() {
            let note = NoteEdge {
                column,
                rows: &rows,
                ascending: sequence.ascending,
            };
            steps.push(Step::new(
                "note the furthest of the given values",
                note,
                Effect::Call,
            ));
            let edge = Expr::word("nullif(current_setting('pgwright.edge'), '')::int8");
            rows = sql::subquery(&[edge.named(column)], None, None);
        }
        let sql = MoveSequence {
            sequence: &sequence.name,
            literal: Literal(&sequence.name.to_string()),
            column,
            rows: &rows,
            ascending: sequence.ascending,
        };
        // The lock keeps a slower writer from moving it back. Rolling back frees the lock, and
        // leaves the sequence.
        let moving = [
            step::savepoint(savepoint),
            locks::advisory("wait for others that move the sequence", "sequence", &name),
            Step::new(
                format!("move sequence {name} past the given values"),
                sql,
                Effect::Call,
            ),
            step::undo("free the sequence's lock", savepoint),
        ];
        match staged.bound {
            // Nobody waits for their answers, so the rollback would hide a failure before it.
            Some(_) => steps.push(step::as_one("move a sequence", &moving)),
            None => steps.extend(moving),
        }
    }
    Program::of(steps).map(|()| warnings)
}

/// Empties the staging tables and the table of `changes`, where the transaction may go on to use
/// them again.
pub(crate) fn empty_temporary_tables(
    write: &LogicalWrite<'_>,
    changes: Option<&TableName>,
) -> Program<'static, ()> {
    if write.context.owner == TransactionOwner::Write && !write.context.is_script {
        return Program::nothing();
    }
    let staging = Staging::new(write);
    let mut tables = vec![&staging.table.name];
    tables.extend(staging.raw.as_ref().map(|raw| &raw.name));
    // On Citus the changes are on the workers, and were dropped.
    tables.extend(changes.filter(|_| !write.is_distributed()));
    Program::of(tables.into_iter().map(|table| {
        Step::new(
            "empty a temporary table",
            Truncate { table },
            Effect::Scratch,
        )
    }))
}

/// Passes the commit gate for these tables. A batch passes one gate for all its writes, when it
/// commits.
pub(crate) fn pass_gate(
    write: &LogicalWrite<'_>,
    tables: &BTreeSet<TableName>,
) -> Program<'static, ()> {
    if tables.is_empty() || write.load.dry_run {
        return Program::nothing();
    }
    let tables = tables.iter().cloned().collect();
    if write.context.owner != TransactionOwner::Batch {
        locks::gate(tables).into()
    } else if write.context.will_roll_back {
        Program::nothing()
    } else {
        hold::look_ahead(tables)
    }
}
