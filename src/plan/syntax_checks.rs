//! Statements that have the server parse a user's SQL, and read nothing.

use super::logical::LogicalWrite;
use super::resolve::{option_of, option_of_set};
use crate::error::{Message, OptionName};
use crate::request::mode::Case;
use crate::request::predicate::Condition;
use crate::sql::{CheckExpression, CheckOrder, Expr};
use crate::table::stand_in;

pub(crate) struct SyntaxCheck {
    /// The option to blame if the statement fails.
    pub option: Message,
    pub sql: String,
}

/// One for each piece of the user's SQL.
pub(crate) fn of(write: &LogicalWrite<'_>) -> Vec<SyntaxCheck> {
    let mode = &write.load.mode;
    let table = write.table();
    let input = stand_in(&write.columns.input);
    let columns = stand_in(&table.columns);
    let both = [input.named("source"), columns.named("target")];
    let mut checks = Vec::new();
    if mode.update.newer_by.is_some() {
        let sql = CheckOrder {
            rows: &input,
            order: &write.order[..1],
        };
        checks.push(SyntaxCheck {
            option: OptionName::NewerBy.into(),
            sql: sql.to_string(),
        });
    }
    // `given` is the text as the user wrote it, before it got its parentheses.
    let mut check =
        |option: Message, from: &[Expr], expression: &Expr, given: Option<&str>, condition| {
            let bare = given.map_or_else(|| expression.clone(), |sql| Expr::fragment(sql.trim()));
            let sql = CheckExpression {
                from,
                expression,
                bare: &bare,
                condition,
            }
            .to_string();
            checks.push(SyntaxCheck { option, sql });
        };

    if let Some((scope, predicate)) = write.scope.as_ref().zip(mode.scope.as_ref()) {
        let given = match &predicate.0 {
            Condition::Sql(sql) => Some(sql.as_str()),
            _ => None,
        };
        check(
            OptionName::Where.into(),
            &[columns.named(&table.name.name)],
            scope,
            given,
            true,
        );
    }
    if let Some(on) = &write.on {
        check(OptionName::On.into(), &both, on, mode.on.as_deref(), true);
    }
    for (given, clause) in write.rules.clauses.iter().zip(&write.clauses) {
        let from = match clause.case {
            Case::Matched => &both[..],
            Case::NotMatched => &both[..1],
            Case::NotMatchedBySource => &both[1..],
        };
        if let Some(condition) = &clause.condition {
            check(
                option_of(given),
                from,
                condition,
                given.condition.as_deref(),
                true,
            );
        }
        for ((_, text), (_, value)) in given.set.iter().zip(&clause.set) {
            check(option_of_set(&mode.update), from, value, Some(text), false);
        }
    }
    if mode.order_by.is_some() {
        // The last item is our own, and the stand-in has no row numbers.
        let order = &write.order[..write.order.len() - 1];
        let sql = CheckOrder {
            rows: &input,
            order,
        }
        .to_string();
        checks.push(SyntaxCheck {
            option: OptionName::OrderBy.into(),
            sql,
        });
    }
    checks
}
