//! Has a statement say which input row it is at.
//!
//! RETURNING cannot name the source of an INSERT, nor the old row of an upsert before Postgres 18.
//! But the server takes one row at a time, so the statement can leave a note in a setting just
//! before it writes a row, and read it just after. An error undoes a setting, so for a failing row
//! the note is a temporary sequence.

use crate::plan::logical::LogicalWrite;
use crate::plan::returned;
use crate::plan::wanted::Wanted;
use crate::sql::Expr;

pub(crate) const SEQUENCE: &str = "pg_temp.pgwright_failing_row";
const ROW: &str = "pgwright.row";
const OLD: &str = "pgwright.old";

/// A condition that is always true, and notes the input `row` that is about to be inserted.
pub(super) fn before_insert(write: &LogicalWrite<'_>, row: &Expr) -> Option<Expr> {
    if write.wanted.is_none() {
        return for_failure(write, row);
    }
    let notes = [note(ROW, row.cast("text")), note(OLD, Expr::literal(""))];
    let notes = Expr::call("concat", notes).is("NOT NULL");
    Some(Expr::all(
        [notes].into_iter().chain(for_failure(write, row)),
    ))
}

/// The same for any statement, if the write is run to find the row that fails.
pub(super) fn for_failure(write: &LogicalWrite<'_>, row: &Expr) -> Option<Expr> {
    let number = Expr::call("coalesce", [row.clone(), Expr::number(0)]);
    let noted = Expr::call("setval", [Expr::literal(SEQUENCE), number]).is("NOT NULL");
    write.context.seeks_failing_row.then_some(noted)
}

/// Notes the `target` row that ON CONFLICT is about to update. It is text, and never NULL.
pub(super) fn before_conflict(write: &LogicalWrite<'_>) -> Option<Expr> {
    let image = write.wanted.as_ref()?.image("target");
    let text = Expr::call("encode", [image, Expr::literal("hex")]);
    Some(note(OLD, text))
}

/// In RETURNING, the change that an INSERT has made. Under ON CONFLICT it may be an update.
pub(super) fn inserted(wanted: &Wanted) -> Expr {
    let old = Expr::call("nullif", [noted(OLD), Expr::literal("")]);
    let old = Expr::call("decode", [old, Expr::literal("hex")]);
    let row = noted(ROW).cast("int8");
    returned::pack(Some(row), Some(old), Some(wanted.image("target")))
}

fn note(name: &str, value: Expr) -> Expr {
    Expr::call(
        "set_config",
        [Expr::literal(name), value, Expr::word("true")],
    )
}

fn noted(name: &str) -> Expr {
    Expr::call("current_setting", [Expr::literal(name)])
}
