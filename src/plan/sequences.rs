//! Moves the sequence of an identity or serial column past the values that the input gives for it.

use postgres_types::Type;

use super::changes::Changes;
use super::locks;
use super::logical::LogicalWrite;
use super::program::Program;
use super::staging::StagedRows;
use super::step::{self, Effect, Step};
use crate::driver::Row;
use crate::request::mode::Action;
use crate::sql::{self, Expr};
use crate::syntax::name::{Ident, Literal, TableName};
use crate::table::axis::Axis;
use crate::table::{Column, Sequence, Table};

#[derive(askama::Template)]
#[template(path = "bound/note_edge.sql")]
struct NoteEdge<'a> {
    column: &'a Ident,
    rows: &'a Expr,
    ascending: bool,
}

#[derive(askama::Template)]
#[template(path = "table/sequence.sql")]
struct MoveSequence<'a> {
    sequence: &'a TableName,
    literal: Literal<'a>,
    column: &'a Ident,
    rows: &'a Expr,
    /// The furthest values of the rows that are not among `rows`.
    passed: &'a [i64],
    ascending: bool,
}

/// The columns that have a sequence, and that the input gives values for.
pub(crate) fn given<'t>(
    write: &LogicalWrite<'_>,
    table: &'t Table,
) -> Vec<(&'t Column, &'t Sequence)> {
    let given = table.columns.iter().filter(|column| {
        write.stores(&column.name) && Axis::of(&column.traits.bare_name) == Some(Axis::Number)
    });
    given
        .filter_map(|column| Some((column, column.traits.sequence.as_ref()?)))
        .collect()
}

/// The bytes that a value of this column takes, if it is an integer.
pub(crate) fn width(column: &Column) -> Option<usize> {
    match *column.ty.base() {
        Type::INT2 => Some(2),
        Type::INT4 => Some(4),
        Type::INT8 => Some(8),
        _ => None,
    }
}

/// A given column whose furthest value the client could not tell.
pub(crate) fn beyond_client<'t>(write: &LogicalWrite<'_>, table: &'t Table) -> Option<&'t Column> {
    let mut columns = given(write, table).into_iter().map(|(column, _)| column);
    columns.find(|column| width(column).is_none())
}

/// Notes the furthest given values, before rows leave the staging table.
pub(crate) fn edges(
    write: &LogicalWrite<'_>,
    table: &Table,
    staging: &TableName,
) -> Program<'static, Changes> {
    let find = |(column, sequence): (&Column, &Sequence)| {
        let column = column.name.clone();
        let furthest = if sequence.ascending { "max" } else { "min" };
        let edge = Expr::call(furthest, [Expr::from(&column)]).cast("int8");
        let sql = sql::subquery(&[edge], Some(&staging.into()), None);
        let step = Step::new("note the furthest of the given values", sql, Effect::Probe);
        Program::query(step, Changes::default(), |rows| {
            let edge: Option<i64> = Row::only(rows)?.get(0)?;
            Ok(Changes {
                edges: Vec::from_iter(edge.map(|edge| (column, edge))),
                ..Changes::default()
            })
        })
    };
    Program::all(given(write, table).into_iter().map(find)).map(Changes::sum)
}

/// Moves each sequence past the values that the input gave. Returns a warning for each that the
/// role may not move.
///
/// No rollback moves a sequence back, so this comes as late as it can.
pub(crate) fn move_past(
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
    for (column, sequence) in given(write, table) {
        let column = &column.name;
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
        let passed = changes.edges.iter().filter(|(name, _)| name == column);
        let passed: Vec<i64> = passed.map(|(_, edge)| *edge).collect();
        let sql = MoveSequence {
            sequence: &sequence.name,
            literal: Literal(&sequence.name.to_string()),
            column,
            rows: &rows,
            passed: &passed,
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
