//! The staged rows as the table would store them, with the columns that the input lacks.

use super::logical::LogicalWrite;
use crate::sql::{self, Expr};
use crate::syntax::name::Ident;
use crate::table::Column;

/// What an insert of the row `source` gives a stored `column`.
pub(crate) fn value(write: &LogicalWrite<'_>, column: &Ident) -> Expr {
    let given = || Expr::from(column);
    write.columns.or_default(column).unwrap_or_else(given)
}

/// The columns that the input lacks, and that some SQL may depend on.
pub(super) struct Absent<'w> {
    pub defaulted: Vec<&'w Column>,
    pub generated: Vec<&'w Column>,
    /// Those that the input has, but that may not be stored as it gives them.
    pub altered: Vec<&'w Column>,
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
    let is_read = |column: &&Column| {
        column.appears_in(&sql) || formulas.clone().any(|formula| column.appears_in(formula))
    };
    defaulted.retain(is_read);
    let columns = write.table().columns.iter();
    let altered = columns.filter(|column| is_altered(write, &column.name));
    Absent {
        altered: altered.filter(is_read).collect(),
        defaulted,
        generated,
    }
}

fn is_altered(write: &LogicalWrite<'_>, column: &Ident) -> bool {
    let is_kept_or_set = write.load.mode.update.given().is_some()
        && !write.key.matches_itself(column)
        && after_update(write, column) != Expr::field("source", column);
    write.stores(column) && (write.columns.is_sparse || is_kept_or_set)
}

/// What a `target` row holds once `source` has updated it.
fn after_update(write: &LogicalWrite<'_>, column: &Ident) -> Expr {
    let mut set = write.update().into_iter().flat_map(|update| &update.set);
    match set.find(|(name, _)| name == column) {
        Some((_, value)) => value.clone(),
        None => Expr::field("target", column),
    }
}

/// `value` for an input row as an insert would store it. Both name columns unqualified.
pub(super) fn of_new_row(write: &LogicalWrite<'_>, value: &Expr) -> Expr {
    let absent = absent(write, value);
    let mut value = value.clone();
    // Each wraps the last, so that a generated column sees the defaults.
    for columns in [absent.generated, absent.defaulted] {
        if columns.is_empty() {
            continue;
        }
        let named = |column: &&Column| column.default().named(&column.name);
        let row = sql::subquery(&Vec::from_iter(columns.iter().map(named)), None, None);
        value = sql::subquery(&[value], Some(&row.named("absent")), None);
    }
    value
}

/// The `rows` as an insert would store them, with each column that `reader` may refer to.
pub(super) fn inserted(write: &LogicalWrite<'_>, rows: &Expr, reader: &Expr) -> Expr {
    complete(write, rows, reader, None, |column| of_insert(write, column))
}

/// Unlike [`value`], it draws from no sequence.
fn of_insert(write: &LogicalWrite<'_>, column: &Column) -> Expr {
    if !write.stores(&column.name) {
        return column.default();
    }
    let lacks = write.columns.lacks(&column.name);
    Expr::case(
        lacks.map(|lacks| (lacks, column.default())),
        Expr::field("source", &column.name),
    )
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
            [(is_unmatched(), of_insert(write, column))],
            after_update(write, &column.name),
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
        altered,
    } = absent(write, reader);
    if defaulted.is_empty() && generated.is_empty() && altered.is_empty() {
        return rows.clone();
    }
    let mut columns: Vec<Expr> = write
        .columns
        .stored
        .iter()
        .map(
            |name| match altered.iter().find(|column| column.name == *name) {
                Some(column) => value(column).named(name),
                None => Expr::field("source", name),
            },
        )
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
