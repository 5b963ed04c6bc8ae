//! The staged rows as the table would store them, with the columns that the input lacks.

use super::draft::Draft;
use super::intent::Intent;
use super::{classify, merge};
use crate::sql::{self, Expr};
use crate::syntax::name::TableName;
use crate::table::Column;

/// The absent columns that `sql` may depend on: those with a default, then the generated ones.
pub(super) fn absent<'i>(intent: &'i Intent<'_>, sql: &str) -> [Vec<&'i Column>; 2] {
    let absent = intent
        .table()
        .columns
        .iter()
        .filter(|column| !intent.stores(&column.name));
    let (mut generated, mut plain): (Vec<&Column>, Vec<&Column>) =
        absent.partition(|column| column.traits.generated);
    generated.retain(|column| column.appears_in(sql));
    let formulas = generated.iter().flat_map(|column| &column.traits.default);
    plain.retain(|column| {
        column.appears_in(sql) || formulas.clone().any(|formula| column.appears_in(formula))
    });
    [plain, generated]
}

/// As an insert would store them, with each column that `sql` may refer to.
pub(super) fn inserted(intent: &Intent<'_>, sql: &str) -> Expr {
    complete(intent, &intent.staging(), sql, None, Column::default)
}

/// The same where a row that matches one of `table` keeps that row's values.
pub(super) fn merged(draft: &Draft<'_>, sql: &str, table: &Expr) -> Expr {
    let join = table.named("target").op("ON", merge::matching(draft).0);
    let kept = |column: &Column| {
        Expr::case(
            [(classify::unmatched(), column.default())],
            Expr::field("target", &column.name),
        )
    };
    complete(draft.intent, &draft.rows(), sql, Some(join), kept)
}

fn complete(
    intent: &Intent<'_>,
    staging: &TableName,
    sql: &str,
    join: Option<Expr>,
    value: impl Fn(&Column) -> Expr,
) -> Expr {
    let ([plain, generated], mut rows) = (absent(intent, sql), Expr::from(staging));
    if !(plain.is_empty() && generated.is_empty()) {
        let given = intent
            .fit
            .stored
            .iter()
            .map(|name| Expr::field("source", name))
            .chain([Expr::word("source.pgwright_row")]);
        let columns: Vec<Expr> = given
            .chain(plain.iter().map(|column| value(column).named(&column.name)))
            .collect();
        let from = join.into_iter().fold(rows.named("source"), |from, join| {
            from.op("LEFT JOIN", join)
        });
        rows = sql::subquery(&columns, Some(&from), None);
    }
    if !generated.is_empty() {
        let computed = generated
            .iter()
            .map(|column| column.default().named(&column.name));
        rows = sql::subquery(
            &[Expr::word("*")]
                .into_iter()
                .chain(computed)
                .collect::<Vec<_>>(),
            Some(&rows.named("source")),
            None,
        );
    }
    rows
}
