//! The numbers that rows take from a sequence, for a column that the input lacks.
//!
//! Sorted into partitions, the rows would draw them in another order than the input's. So the
//! client draws them first, and sends them as one more column.

use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::sequences;
use crate::plan::step::{Effect, Step};
use crate::sql::Expr;
use crate::table::{Column, DefaultEffect, Table};

#[derive(askama::Template)]
#[template(path = "bulk/draw.sql")]
struct Draw<'a> {
    sequences: &'a [Expr],
}

/// The absent columns whose values may depend on the order of the rows, if routing changes that.
pub(crate) fn counting<'w>(write: &'w LogicalWrite<'_>, table: &Table) -> Vec<&'w Column> {
    let counts_rows = |column: &&Column| {
        column.draws_from_sequence() || column.traits.default_effect == DefaultEffect::Unknown
    };
    let is_routed = table.tree.is_partitioned();
    let absent = write.absent_columns();
    absent.filter(|_| is_routed).filter(counts_rows).collect()
}

/// Why the client cannot draw their values.
pub(super) fn against_drawing(write: &LogicalWrite<'_>, table: &Table) -> Option<Reason> {
    let is_left_to_server = |column: &&Column| {
        // Only the rows that match nothing are to take a number.
        write.rules.matches_rows()
            || column.traits.sequence.is_none()
            || sequences::width(column).is_none()
    };
    let columns = counting(write, table);
    columns.into_iter().find(is_left_to_server).map(reason)
}

pub(crate) fn reason(column: &Column) -> Reason {
    Reason::new(format!(
        "the default of {} may depend on the order of the rows",
        column.name
    ))
}

/// The query that draws for these `columns`. Its parameter is the number of rows, and it returns
/// eight bytes for each value, row by row.
pub(crate) fn draw(columns: &[&Column]) -> Step {
    let sequences: Vec<Expr> = columns
        .iter()
        .filter_map(|column| column.traits.sequence.as_ref())
        .map(|sequence| Expr::literal(&sequence.name.to_string()))
        .collect();
    let sql = Draw {
        sequences: &sequences,
    };
    Step::new("draw numbers in the input's order", sql, Effect::Call)
}
