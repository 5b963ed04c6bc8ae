//! The checks on streamed rows, which have gone past the staging table.
//!
//! Such rows have no line numbers. So a doubt only makes the write fall back to the staging table,
//! which can then word the error or find that there is none.

use super::load_table;
use crate::plan::failure::Failure;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::staging::TemporaryTable;
use crate::plan::step::{Effect, Step};
use crate::plan::{checks, stored};
use crate::sql::{Expr, FirstRow};
use crate::syntax::name::{Ident, TableName};
use crate::table::{Column, Table};

fn doubt() -> Reason {
    Reason::new("a row has NULL in its key, or lies outside the predicate")
}

/// Falls back if the step returns a row.
pub(super) fn unless_found(step: Step, reason: Reason) -> Program<'static, ()> {
    Program::query(step, (), |rows| {
        if rows.is_empty() {
            Ok(())
        } else {
            Err(Failure::FallBack(reason))
        }
    })
}

/// Checks the rows of one load table, or of a new table that is its own. A repeated key shows when
/// it is indexed.
pub(crate) fn loaded(
    write: &LogicalWrite<'_>,
    table: &Table,
    rows: &TableName,
) -> Program<'static, ()> {
    let is_nullable = |name: &&Ident| {
        write.rules.matches_rows()
            && table
                .column(name)
                .is_some_and(|column| !column.traits.not_null)
    };
    let nulls: Vec<Expr> = write
        .key
        .target
        .iter()
        .filter(is_nullable)
        .map(|name| Expr::from(name).is("NULL"))
        .collect();
    let rows = match &write.scope {
        None if nulls.is_empty() => return Program::nothing(),
        Some(scope) if nulls.is_empty() => load_table::sample_rows(table, scope, rows),
        _ => rows.into(),
    };
    let outside = write.scope.iter().map(|scope| scope.is("NOT TRUE"));
    let find = FirstRow {
        rows: &load_table::numbered(&rows),
        alias: &table.name.name,
        columns: &write.columns.stored[..1],
        condition: &Expr::any(outside.chain(nulls)),
    };
    unless_found(
        Step::new("check the loaded rows", find, Effect::Inspect),
        doubt(),
    )
}

/// Judges a COPY that was `sent` so many rows, and has `stored` those inside the predicate.
pub(crate) fn copied(sent: u64, stored: u64) -> Result<(), Failure> {
    if stored != sent {
        let why = "a trigger has skipped a row, or a row lies outside the predicate";
        return Err(Failure::FallBack(Reason::new(why)));
    }
    Ok(())
}

/// A plan may fill no real table, so it copies the streamed rows into this one.
pub(crate) fn stand_in(write: &LogicalWrite<'_>) -> TemporaryTable {
    // COPY gives these rows no number, and a NULL would show in a predicate on the whole row.
    let mut definitions = vec![Expr::word("pgwright_row bigint DEFAULT 0")];
    definitions.extend(write.columns.input.iter().map(Column::definition));
    TemporaryTable::new("streamed", definitions)
}

/// Falls back wherever the write would, going by the rows in the [`stand_in`].
pub(crate) fn in_plan(write: &LogicalWrite<'_>, rows: &TableName) -> Program<'static, ()> {
    let check = |sql: String, reason| {
        unless_found(
            Step::new("check the streamed rows", sql, Effect::Probe),
            reason,
        )
    };
    let mut checks = Vec::new();
    if let Some(scope) = &write.scope {
        checks.push(check(
            checks::first_outside(write, scope, &stored::inserted(write, &rows.into(), scope)),
            doubt(),
        ));
    }
    if write.rules.matches_rows() {
        checks.push(check(
            checks::first_with_null(rows, &write.key.source),
            doubt(),
        ));
    }
    if !write.key.is_empty() && write.has_unique_key() {
        checks.push(check(
            checks::first_duplicate(write, &rows.into()),
            Reason::repeated_key(),
        ));
    }
    Program::all(checks).map(drop)
}
