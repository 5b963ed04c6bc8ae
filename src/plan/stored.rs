//! The staged rows as the table would store them, with the columns that the input lacks.

use super::logical::LogicalWrite;
use crate::sql::{self, Expr};
use crate::syntax::name::Ident;
use crate::table::Column;

/// What an insert of the row `source` gives a stored `column`.
pub(crate) fn value(_: &LogicalWrite<'_>, column: &Ident) -> Expr {
    Expr::from(column)
}

/// The columns that the input lacks, and that some SQL may depend on.
pub(super) struct Absent<'w> {
    pub defaulted: Vec<&'w Column>,
    pub generated: Vec<&'w Column>,
}

pub(super) fn absent<'w>(write: &'w LogicalWrite<'_>, reader: &Expr) -> Absent<'w> {
    let sql = reader.to_string();
    let absent = write
        .table()
        .columns
        .iter()
        .filter(|column| !write.stores(&column.name));
    let (mut generated, mut defaulted): (Vec<&Column>, Vec<&Column>) =
        absent.partition(|column| column.traits.generated);
    generated.retain(|column| column.appears_in(&sql));
    let formulas = generated.iter().flat_map(|column| &column.traits.default);
    defaulted.retain(|column| {
        column.appears_in(&sql) || formulas.clone().any(|formula| column.appears_in(formula))
    });
    Absent {
        defaulted,
        generated,
    }
}

/// The `rows` as an insert would store them, with each column that `reader` may refer to.
pub(super) fn inserted(write: &LogicalWrite<'_>, rows: &Expr, reader: &Expr) -> Expr {
    complete(write, rows, reader, None, Column::default)
}

/// The same where a row that matches one of `target` keeps that row's values. The rows of `target`
/// have addresses.
pub(super) fn merged(
    write: &LogicalWrite<'_>,
    rows: &Expr,
    reader: &Expr,
    target: &Expr,
    on: &Expr,
) -> Expr {
    let join = target.named("target").op("ON", on);
    let kept = |column: &Column| {
        Expr::case(
            [(is_unmatched(), column.default())],
            Expr::field("target", &column.name),
        )
    };
    complete(write, rows, reader, Some(join), kept)
}

/// True for an input row that the join gave no target row.
pub(super) fn is_unmatched() -> Expr {
    Expr::word("target.pgwright_tid").is("NULL")
}

fn complete(
    write: &LogicalWrite<'_>,
    rows: &Expr,
    reader: &Expr,
    join: Option<Expr>,
    value: impl Fn(&Column) -> Expr,
) -> Expr {
    let Absent {
        defaulted,
        generated,
    } = absent(write, reader);
    if defaulted.is_empty() && generated.is_empty() {
        return rows.clone();
    }
    let mut columns: Vec<Expr> = write
        .columns
        .stored
        .iter()
        .map(|name| Expr::field("source", name))
        .collect();
    columns.push(Expr::word("source.pgwright_row"));
    columns.extend(
        defaulted
            .iter()
            .map(|column| value(column).named(&column.name)),
    );
    let from = match join {
        Some(join) => rows.named("source").op("LEFT JOIN", join),
        None => rows.named("source"),
    };
    let rows = sql::subquery(&columns, Some(&from), None);
    if generated.is_empty() {
        return rows;
    }
    let mut columns = vec![Expr::word("*")];
    columns.extend(
        generated
            .iter()
            .map(|column| column.default().named(&column.name)),
    );
    sql::subquery(&columns, Some(&rows.named("source")), None)
}
