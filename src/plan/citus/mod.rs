//! All that a write does differently on a table that Citus manages.
//!
//! The rows are staged and checked in a temporary table on the coordinator, as on plain Postgres. A mode that joins them
//! with the table first ships them to one that is co-located with it, so that the join runs on the workers.

mod merge;
mod replace;
pub(super) mod rules;
mod session;
mod shipping;

pub(crate) use session::{await_recovery, between_writes, settings, spans_nodes};

use super::draft::Draft;
use super::intent::{Goal, Intent};
use super::step::{Effect, Refusal, Step};
use super::{
    Phase, apply, checks, ensure, finish, locks, partitions, record, staging, survey, swap,
};
use crate::error::{ErrorKind, Result};
use crate::request::mode::Kind;
use crate::sql::{Expr, FirstRow};
use crate::syntax::name::Ident;

pub(super) const CHECK: &[Phase] = &[refuse_null, checks::input, checks::deduplicate];
const TABLE: &[Phase] = &[
    session::second_try,
    queue,
    locks::table,
    settle,
    shipping::anchor,
    ensure::clear,
    ensure::create,
    shipping::distribute,
];
const SHIP: &[Phase] = &[shipping::ship, inside_as_merged, merge::classify];
const PARTITIONS: &[Phase] = &[
    survey::first,
    locks::creators,
    survey::again,
    partitions::plan,
    locks::partitions,
    partitions::create,
];
const ROWS: &[Phase] = &[
    finish::measure_scope,
    mode,
    swap::prepare,
    shipping::discard,
    finish::judge,
    record::subscribers,
    record::record,
    finish::constraints,
    finish::sequences,
    gate,
];
const END: &[Phase] = &[staging::tidy, finish::gate];

pub(super) fn attempt(goal: Goal) -> Vec<Phase> {
    match goal {
        Goal::Table => [TABLE, &[record::subscribers, record::record], END].concat(),
        Goal::Partitions => [TABLE, PARTITIONS, END].concat(),
        Goal::Rows | Goal::Plan | Goal::Script => [TABLE, SHIP, PARTITIONS, ROWS, END].concat(),
    }
}

/// The table's distribution column. `None` for a reference table.
fn shard_column<'i>(intent: &'i Intent<'_>) -> Option<&'i Ident> {
    intent.table().traits.distribution.as_ref()?.column.as_ref()
}

/// Between co-located tables, Citus drops such a row in silence.
fn refuse_null(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    let Some(column) = rules::shard_source(intent) else {
        return Ok(Vec::new());
    };
    let (columns, condition) = (
        std::slice::from_ref(&column),
        &Expr::from(&column).is("NULL"),
    );
    let find = FirstRow {
        rows: &(&intent.staging()).into(),
        alias: &Ident::new("source"),
        columns,
        condition,
    };
    let refusal = Refusal {
        kind: ErrorKind::NullKey,
        problem: "the distribution column is NULL".to_owned(),
        columns: columns.to_vec(),
        remedy: "No shard holds such a row. Fill it in".to_owned(),
    };
    Ok(vec![Step::new(
        "refuse NULL in the distribution column",
        find,
        Effect::Refuse(refusal),
    )])
}

/// Citus has no snapshot across shards, so a reader would see a commit on one worker before another.
fn gates(intent: &Intent<'_>) -> bool {
    intent.load.commit_gate && shard_column(intent).is_some() && !intent.fit.creates
}

/// Two writers that shared the table would each stand in the way of the other's gate.
fn queue(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    draft.caution.alone |= gates(draft.intent) && draft.intent.context.goal.writes();
    Ok(Vec::new())
}

fn gate(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let rows = draft.done.rows;
    let changed =
        rows.inserted + rows.updated + rows.deleted > 0 || draft.intent.context.goal.rehearses();
    if gates(draft.intent) && changed {
        draft
            .done
            .gate
            .extend([draft.table.lock_name().clone(), draft.table.name.clone()]);
    }
    Ok(Vec::new())
}

/// No lock waits for a write that is in doubt, and a DELETE would miss its rows.
fn settle(_: &mut Draft<'_>) -> Result<Vec<Step>> {
    Ok(vec![await_recovery()])
}

/// A check on shipped rows. A plan has shipped none, and looks at nothing.
fn unrehearsed(draft: &Draft<'_>, step: Step) -> Step {
    let nothing = crate::sql::subquery(&[Expr::word("NULL")], None, Some(&Expr::word("false")));
    Step {
        rehearsal: draft
            .intent
            .context
            .goal
            .rehearses()
            .then(|| nothing.to_string()),
        ..step
    }
}

fn inside_as_merged(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let check = checks::inside_when_merged_with(draft, || merge::in_scope(draft));
    Ok(check
        .map(|step| unrehearsed(draft, step))
        .into_iter()
        .collect())
}

fn mode(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    match intent.load.mode.kind {
        Kind::Upsert | Kind::Merge | Kind::Sync => Ok(merge::statements(draft)),
        Kind::Overwrite | Kind::RecreatePartition => {
            Ok([replace::deletes(draft)?, vec![apply::insert(draft)]].concat())
        }
        Kind::Append | Kind::Custom(_) => apply::mode(draft),
    }
}
