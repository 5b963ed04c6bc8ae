//! Guards a merge that deletes in one statement and updates in a later one.
//!
//! A row that a trigger or a foreign key changes in between is not found again, and its update
//! would be lost.

use super::operands::Dml;
use crate::error::Error;
use crate::plan::changes::Changes;
use crate::plan::program::Program;
use crate::request::mode::Action;

/// Fails the `merge` if its deletes have fired something, and it has then updated too few rows.
pub(crate) fn refuse<'a>(dml: Dml<'a>, merge: Program<'a, Changes>) -> Program<'a, Changes> {
    let table = dml.operands.table();
    let counts = dml.classified.iter().flat_map(|found| &found.per_clause);
    let clauses = dml.operands.write.clauses.iter().zip(counts);
    let updates = clauses.filter(|(clause, _)| clause.action == Action::Update);
    let planned: u64 = updates.map(|(_, count)| count).sum();
    merge.and_then(move |changes| {
        let has_fired = table.traits.delete_triggers && changes.rows.deleted > 0;
        if !has_fired || changes.is_partial || changes.rows.updated >= planned {
            return Ok(changes);
        }
        let name = table.name.plainly();
        let message = format!(
            "a foreign key or a trigger on the deleted rows of {name} has changed other rows before \
             they could be updated. Upsert the rows first, and then run this write again"
        );
        Err(Error::unsupported(message).into())
    })
}
