//! Warns of a key that matches no row and comes twice. A merge sees the table as it was, so the
//! second row does not match the one that the first inserts.

use super::operands::Operands;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::request::mode::NullKeys;
use crate::sql::Expr;
use crate::syntax::name::{Ident, listed};

#[derive(askama::Template)]
#[template(path = "check/new_key_twice.sql")]
struct NewKeyTwice<'a> {
    rows: &'a Expr,
    changes: &'a Expr,
    key: &'a [Ident],
    nulls_match: bool,
}

/// The query for an array of the numbers of two such rows. `None` if there can be none.
pub(super) fn query(operands: Operands<'_>, changes: &Expr) -> Option<String> {
    let write = operands.write;
    if !operands.may_match_twice() || write.key.is_empty() || write.context.is_script {
        return None;
    }
    let query = NewKeyTwice {
        rows: &operands.staged.rows(),
        changes,
        key: &write.key.source,
        nulls_match: write.key.nulls == Some(NullKeys::Match),
    };
    Some(query.to_string())
}

pub(super) fn warn<'a>(operands: Operands<'a>, changes: &Expr) -> Program<'a, Option<String>> {
    let Some(query) = query(operands, changes) else {
        return Program::ready(None);
    };
    let step = Step::new("look for a new key that comes twice", query, Effect::Probe);
    Program::query(step, None, move |rows| match rows.first() {
        Some(row) => Ok(warning(operands, &row.get::<Vec<i64>>(0)?)),
        None => Ok(None),
    })
}

/// `numbers` are what the query has found.
pub(super) fn warning(operands: Operands<'_>, numbers: &[i64]) -> Option<String> {
    let [first, last] = *numbers else {
        return None;
    };
    let first = operands.staged.origins.name(first);
    let last = operands.staged.origins.name(last);
    let key = listed(&operands.write.key.source);
    Some(format!(
        "{first} and {last} have the same ({key}), which matches no row of the table, so each is \
         merged as if the other were not there; --on-duplicate last keeps only the later one"
    ))
}
