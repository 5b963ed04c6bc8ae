//! Guards a merge that deletes in one statement and updates in a later one.
//!
//! A row that a trigger or a foreign key changes in between has a new address, and its update would
//! be lost.

use super::operands::{Classified, Dml};
use super::{addresses, clauses};
use crate::error::Error;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::request::mode::Action;
use crate::sql::Expr;
use crate::syntax::name::TableName;

#[derive(askama::Template)]
#[template(path = "check/lost_updates.sql")]
struct LostUpdates<'a> {
    table: &'a TableName,
    updates: &'a Expr,
    on: &'a Expr,
}

/// Goes after the deletes, and fails if a row that is to be updated is no longer where it was.
pub(super) fn check<'a>(dml: Dml<'a>, classified: &Classified) -> Program<'a, ()> {
    let write = dml.operands.write;
    let table = dml.operands.table();
    let traits = &table.traits;
    let sets_off_more = traits.delete_triggers || traits.referrers.iter().any(|key| key.cascades);
    if !(sets_off_more && write.has_action(Action::Delete) && write.has_action(Action::Update)) {
        return Program::nothing();
    }
    let find = LostUpdates {
        table: &table.name,
        updates: &clauses::changes_doing(write, &classified.table, &[Action::Update]),
        on: &addresses::same_row(dml),
    };
    let purpose = "see that the deletes have changed no row that is to be updated";
    Program::query(Step::new(purpose, find, Effect::Inspect), (), move |rows| {
        if rows.is_empty() {
            return Ok(());
        }
        if !dml.operands.locked.lock.excludes_everyone {
            return Err(addresses::were_stale(dml));
        }
        let name = table.name.plainly();
        let message = format!(
            "deleting rows of {name} has made a foreign key or a trigger change other rows, which \
             were yet to be updated. Make the updates and the deletes in two writes"
        );
        Err(Error::unsupported(message).into())
    })
}
