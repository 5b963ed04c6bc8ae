//! INSERT of the staged rows.

use super::counter::Reach;
use super::following;
use super::operands::Dml;
use crate::plan::changes::Changes;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::stored;
use crate::request::mode::Action;
use crate::sql::{Expr, Insert};
use crate::syntax::name::Ident;
use crate::table::Table;

/// From this many rows on, sorting them costs less than it saves.
const FEWEST_SORTED: u64 = 50_000;

/// What the statements call the table that they write.
pub(crate) fn target_alias() -> Ident {
    Ident::new("target")
}

/// The statement that inserts the stored columns of `rows`, in this `order`.
pub(crate) fn sql(write: &LogicalWrite<'_>, rows: &Expr, order: &[Ident]) -> String {
    let columns = &write.columns.stored;
    let values: Vec<Expr> = columns
        .iter()
        .map(|column| stored::value(write, column))
        .collect();
    of_values(write, columns, &values, rows, order)
}

/// The same for any `columns`, whose `values` are expressions over `source`.
pub(super) fn of_values(
    write: &LogicalWrite<'_>,
    columns: &[Ident],
    values: &[Expr],
    rows: &Expr,
    order: &[Ident],
) -> String {
    let note = following::before_insert(write, &Expr::word("pgwright_row"));
    let insert = Insert {
        table: &write.table().name,
        alias: &target_alias(),
        columns,
        values,
        rows,
        order,
        note: note.as_ref(),
        overriding: write.overrides_identity(),
    };
    insert.to_string()
}

pub(crate) fn staged_rows(dml: Dml<'_>) -> Program<'_, Changes> {
    let write = dml.operands.write;
    let order = if dml.rows >= FEWEST_SORTED {
        index_order(write, dml.operands.table())
    } else {
        &[]
    };
    let insert = sql(write, &dml.operands.staged.rows(), order);
    dml.counter().statement(
        "insert the rows",
        &insert,
        &target_alias(),
        Action::Insert,
        Reach::Routes,
    )
}

/// The columns to sort many rows by, because they go into an index faster in its own order. There
/// are none where a sequence, a default or a trigger could tell that the rows have left the input's
/// order.
pub(crate) fn index_order<'t>(write: &LogicalWrite<'_>, table: &'t Table) -> &'t [Ident] {
    let is_complete = table
        .columns
        .iter()
        .all(|column| write.stores(&column.name));
    if !is_complete || table.traits.row_triggers {
        return &[];
    }
    table
        .traits
        .unique
        .iter()
        .find(|index| index.plain)
        .map_or(&[], |index| index.columns())
}
