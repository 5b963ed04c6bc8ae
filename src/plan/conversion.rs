//! What a write needs to know about its values on their way to the table's types.

use postgres_types::Type;

use super::logical::LogicalWrite;
use super::rules::KeyRule;
use crate::source::feed::TextRules;
use crate::sql::{Expr, Rounded};
use crate::syntax::name::{Ident, TableName};
use crate::table::Column;

/// The rules for a source of text, but for how the server writes `money`.
pub(crate) fn text_rules(write: &LogicalWrite<'_>) -> TextRules {
    let sent = write.columns.sent();
    let position = |name: &Ident| sent.iter().position(|column| column.name == *name);
    let key = match write.rules.key {
        KeyRule::None | KeyRule::Groups => &[][..],
        KeyRule::Identifies | KeyRule::Matches(_) | KeyRule::Selects => &write.key.source,
    };
    TextRules {
        cast: write.load.target.cast,
        has_zone: write.load.shaping.timezone.is_some(),
        key: key.iter().filter_map(position).collect(),
        money: None,
    }
}

/// Each column that the server may round as it converts the table `raw`, with a query for the
/// first such value. What a derived column loses is up to its SQL.
pub(crate) fn roundings<'a>(
    write: &'a LogicalWrite<'_>,
    raw: &TableName,
) -> Vec<(&'a Column, String)> {
    let columns = &write.columns;
    let rounding = |(from, to): (&Column, &'a Column)| {
        if from.ty.base_name == to.ty.base_name || columns.derivation(&to.name).is_some() {
            return None;
        }
        let mut stored = Expr::from(&to.name).cast(&to.ty.base_name);
        let exactly = match (from.ty.base(), to.ty.base()) {
            (&Type::NUMERIC, &Type::MONEY) => {
                stored = stored.cast("numeric");
                ""
            }
            (from, to) if is_integer(from) && (is_integer(to) || *to == Type::NUMERIC) => {
                return None;
            }
            // As text, a float has just the digits that it stands for.
            (from, to) if is_number(from) && is_number(to) => "::text::numeric",
            (from, base) if from == base && has_seconds(base) && to.ty.modifier >= 0 => "",
            _ => return None,
        };
        let query = Rounded {
            raw,
            column: &to.name,
            stored: &stored,
            exactly,
        };
        Some((to, query.to_string()))
    };
    let pairs = columns.sent().iter().zip(&columns.input);
    pairs.filter_map(rounding).collect()
}

fn is_integer(ty: &Type) -> bool {
    matches!(*ty, Type::INT2 | Type::INT4 | Type::INT8)
}

fn is_number(ty: &Type) -> bool {
    is_integer(ty) || matches!(*ty, Type::NUMERIC | Type::FLOAT4 | Type::FLOAT8)
}

fn has_seconds(ty: &Type) -> bool {
    matches!(
        *ty,
        Type::TIME | Type::TIMESTAMP | Type::TIMESTAMPTZ | Type::INTERVAL
    )
}
