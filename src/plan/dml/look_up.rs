//! Finds a few rows of a table by their unique keys.

use crate::plan::logical::LogicalWrite;
use crate::sql::Expr;
use crate::syntax::name::TableName;

#[derive(askama::Template)]
#[template(path = "compare/look_up.sql")]
struct LookUp<'a> {
    keys: &'a TableName,
    columns: &'a [Expr],
    rows: &'a Expr,
    same_key: &'a Expr,
}

/// A subquery for these `columns` of those `rows` that have one of the `keys`.
pub(crate) fn look_up(
    write: &LogicalWrite<'_>,
    keys: &TableName,
    rows: &Expr,
    columns: &[Expr],
) -> Expr {
    let sql = LookUp {
        keys,
        columns,
        rows,
        same_key: &same_key(write),
    };
    Expr::trusted(sql.to_string())
}

/// True if `source` and `target` have the same key, with no NULL in it.
pub(crate) fn same_key(write: &LogicalWrite<'_>) -> Expr {
    let has_null = vec![false; write.key.target.len()];
    let matching = write.key.matching(&write.columns, Some(&has_null));
    matching.condition
}
