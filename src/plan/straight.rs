//! Copies a large input straight into the partitions that exist, where the mode needs no look at its rows.
//!
//! COPY fills pages in bulk, which INSERT cannot, and the rows are written once instead of twice. The old rows must
//! then go first, and the predicate is checked afterwards.

use super::aside::Destination;
use super::draft::Draft;
use super::intent::Intent;
use super::step::{Counted, Effect, Fact, Step};
use super::{apply, locks, replace};
use crate::error::Result;
use crate::request::load::Strategy;
use crate::request::mode::{Action, Kind};
use crate::sql::{Count, Delete, Expr};

pub(super) fn suits(intent: &Intent<'_>) -> bool {
    let adds = matches!(
        intent.load.mode.kind,
        Kind::Append | Kind::Overwrite | Kind::RecreatePartition
    );
    // A subquery might read the target, and mean something else once the rows are in.
    let scope = Expr::all(intent.scope.clone()).to_string().to_lowercase();
    let steady = !["select", "table"].iter().any(|word| scope.contains(word));
    adds && steady
        && intent.key.target.is_empty()
        && intent.load.strategy == Strategy::Rows
        && !intent.fit.creates
}

pub(super) fn applies(draft: &Draft<'_>) -> bool {
    draft.sorts && draft.found.unwatched() && suits(draft.intent)
}

/// Runs before the source is read.
pub(super) fn clear(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let overwrites = applies(draft) && matches!(draft.intent.load.mode.kind, Kind::Overwrite);
    if overwrites {
        replace::deletes(draft)
    } else {
        Ok(Vec::new())
    }
}

/// What must come before the first COPY of the rows for `destination`, given the `earlier` ones.
pub(crate) fn open(
    draft: &Draft<'_>,
    destination: &Destination,
    earlier: &[&Destination],
) -> Result<Vec<Step>> {
    let group =
        |of: &Destination| replace::group(&draft.table, of.joins().unwrap_or_default(), &of.values);
    let mut steps: Vec<Step> = locks::on_leaves(draft, destination.joins().into_iter())
        .into_iter()
        .collect();
    if earlier.iter().all(|earlier| earlier.joins().is_none()) {
        // This inserts nothing yet. A COPY that is refused before it starts would cost the connection.
        steps.push(apply::insert(draft));
    }
    if matches!(draft.intent.load.mode.kind, Kind::RecreatePartition) {
        let condition = group(destination)?;
        let mut neighbours = earlier
            .iter()
            .filter(|earlier| earlier.joins() == destination.joins());
        if !neighbours.any(|earlier| group(earlier).is_ok_and(|earlier| earlier == condition)) {
            let delete = Delete {
                table: &draft.table.name,
                condition: Some(&condition),
            };
            steps.push(Step::new(
                "delete the rows to replace",
                delete,
                Effect::Write(Counted::Tag(Action::Delete)),
            ));
        }
    }
    Ok(steps)
}

/// The scope was emptied, so it now holds all the copied rows unless one of them lies outside it.
pub(super) fn check(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    for side in draft.copied.clone() {
        draft.done.rows.add(Action::Insert, side.rows);
        draft.done.rows.add(Action::Delete, side.deleted);
        draft.mark(
            side.destination.joins().unwrap_or_default(),
            &side.destination.values,
        );
    }
    let scope = draft
        .intent
        .scope
        .as_ref()
        .filter(|_| !draft.copied.is_empty());
    let count = |scope| Count {
        table: &draft.table.name,
        condition: Some(scope),
    };
    Ok(scope
        .map(|scope| {
            Step::new(
                "count the copied rows in scope",
                count(scope),
                Effect::Learn(Fact::Copied),
            )
        })
        .into_iter()
        .collect())
}
