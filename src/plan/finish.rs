//! What comes after the rows are written: guards, warnings, sequences and the commit gate.

use super::draft::Draft;
use super::intent::{Goal, Host};
use super::step::{Effect, Fact, Step};
use super::{locks, merge};
use crate::error::{Error, ErrorKind, Result};
use crate::request::load::MaxDelete;
use crate::request::mode::{Case, Kind};
use crate::sql::{Count, MoveSequence, Release, Savepoint, fixed};
use crate::syntax::name::{Ident, Literal};
use crate::table::axis::Axis;

/// Whether the write deletes its whole scope, so that only what it does not put back is lost.
fn wholesale(draft: &Draft<'_>) -> bool {
    draft.intent.load.mode.replaces() || draft.intent.reloads()
}

/// Runs before the mode does.
pub(super) fn measure_scope(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let needed =
        matches!(draft.intent.load.max_delete, Some(MaxDelete::Percent(_))) && !wholesale(draft);
    let count = Count {
        table: &draft.table.name,
        condition: draft.intent.scope.as_ref(),
    };
    Ok(needed
        .then(|| {
            Step::new(
                "count the rows in scope",
                count,
                Effect::Review(Fact::ScopeRows),
            )
        })
        .into_iter()
        .collect())
}

pub(super) fn judge(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (intent, rows, name) = (draft.intent, draft.done.rows, draft.table.name.plainly());
    let by_source = merge::has_case(draft, Case::NotMatchedBySource);
    if rows.read == 0
        && (matches!(intent.load.mode.kind, Kind::Overwrite) || by_source || intent.reloads())
    {
        let warning = format!(
            "the input has no rows, so none is left in the write's scope in {name}; --min-rows 1 refuses that"
        );
        draft.done.warnings.push(warning);
    }
    if draft.table.traits.row_security && (wholesale(draft) || by_source) {
        draft.done.warnings.push(format!(
            "row security is active on {name}, so rows that this role cannot see are kept"
        ));
    }
    let pinned = draft.table.columns.iter().find(|column| {
        let matched = intent
            .key
            .pairs()
            .any(|pair| pair == (&column.name, &column.name));
        column.traits.always_identity && intent.stores(&column.name) && !matched
    });
    if let Some(column) = pinned.filter(|_| rows.updated + rows.unchanged > 0) {
        let warning = format!(
            "{} is GENERATED ALWAYS, so matched rows keep their value, whatever the input gives",
            column.name
        );
        draft.done.warnings.push(warning);
    }
    let lost = if wholesale(draft) {
        rows.deleted.saturating_sub(rows.inserted)
    } else {
        rows.deleted
    };
    let scope = draft.found.scope_rows.unwrap_or(rows.deleted);
    let passed = match intent.load.max_delete {
        Some(MaxDelete::Rows(most)) if lost > most => {
            format!("{lost} rows, and --max-delete allows {most}")
        }
        Some(MaxDelete::Percent(most)) if lost as f64 * 100.0 > most * scope as f64 => {
            format!("{lost} of the {scope} rows in scope, and --max-delete allows {most}%")
        }
        _ => return Ok(Vec::new()),
    };
    Err(Error::new(
        ErrorKind::Guard,
        format!("{name} would lose {passed}. Check the input, or raise the limit"),
    ))
}

/// Deferred constraints and triggers otherwise run in COMMIT: never in a dry run, after a sequence has
/// moved, and behind the gate, where they would hold up readers.
pub(super) fn constraints(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let needed = draft.intent.load.dry_run
        || !draft.done.gate.is_empty()
        || given_sequences(draft).next().is_some();
    let step = Step::new(
        "check deferred constraints",
        fixed!("session/check_constraints.sql"),
        Effect::Define,
    );
    Ok(
        (needed && draft.intent.context.host == Host::Own && !draft.is_script())
            .then_some(step)
            .into_iter()
            .collect(),
    )
}

fn given_sequences<'d>(
    draft: &'d Draft<'_>,
) -> impl Iterator<Item = (&'d Ident, &'d crate::table::Sequence)> {
    let given = draft.table.columns.iter().filter(|column| {
        draft.intent.stores(&column.name)
            && Axis::of(&column.traits.bare_name) == Some(Axis::Number)
    });
    given.filter_map(|column| Some((&column.name, column.traits.sequence.as_ref()?)))
}

/// No rollback moves a sequence back, so this comes as late as it can.
pub(super) fn sequences(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (mut steps, mut warnings) = (Vec::new(), Vec::new());
    let idle = draft.intent.context.goal == Goal::Rows
        && draft.done.rows.inserted + draft.done.rows.updated == 0;
    let (rows, name) = (&draft.intent.staging(), &Ident::new("pgwright_sequence"));
    for (column, sequence) in
        given_sequences(draft).filter(|_| !idle && !draft.intent.context.dry_run)
    {
        let (plainly, quoted) = (sequence.name.plainly(), sequence.name.to_string());
        if !sequence.movable {
            warnings.push(format!(
                "sequence {plainly} was not moved past the given values of {column}, and may repeat one. To allow \
                 it: GRANT SELECT, UPDATE ON SEQUENCE {plainly}"
            ));
            continue;
        }
        let sql = MoveSequence {
            sequence: &sequence.name,
            literal: Literal(&quoted),
            column,
            rows,
            ascending: sequence.ascending,
        };
        // The lock keeps a slower writer from moving it back. Rolling back frees the lock, and leaves the sequence.
        steps.extend([
            Step::new("set a savepoint", Savepoint { name }, Effect::Savepoint),
            locks::advisory(
                "wait for others that move the sequence",
                "sequence",
                &plainly,
                false,
            ),
            Step::new(
                format!("move sequence {plainly} past the given values"),
                sql,
                Effect::Call,
            ),
            Step::new(
                "free the sequence's lock",
                Release { name, undo: true },
                Effect::Savepoint,
            ),
        ]);
    }
    draft.done.warnings.extend(warnings);
    Ok(steps)
}

/// A batch passes one gate for all its writes, when it commits.
pub(super) fn gate(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    if draft.intent.context.host == Host::Batch
        || draft.intent.load.dry_run
        || draft.done.gate.is_empty()
    {
        return Ok(Vec::new());
    }
    let tables: Vec<_> = std::mem::take(&mut draft.done.gate).into_iter().collect();
    Ok(vec![locks::gate(tables)])
}
