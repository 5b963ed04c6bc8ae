//! The two statements of a small append or upsert that repeats an earlier one.

use super::draft::Draft;
use super::intent::Host;
use super::{apply, locks, settings, tally};
use crate::mode::Action;
use crate::name::{Ident, Literal};
use crate::sql::{Expr, QuickCheck, QuickOpen, Returning};

/// Whether the same load could have been one statement on the table as it now is.
pub(crate) fn suits(draft: &Draft<'_>) -> bool {
    let (intent, table) = (draft.intent, &draft.table);
    let moves_sequence =
        table.columns.iter().any(|column| column.traits.sequence.is_some() && intent.stores(&column.name));
    let as_found = !intent.fit.creates
        && !draft.adds_columns()
        && draft.found.subscribed.is_empty()
        && table.traits.root.is_none();
    let direct = intent.fit.raw.is_none()
        && intent.load.exclude.is_empty()
        && (!intent.load.mode.matches_rows() || intent.on_conflict());
    as_found && direct && !moves_sequence
}

/// Sets the session up and takes the locks.
pub(crate) fn opening(draft: &Draft<'_>) -> String {
    // A lock that is not given soon is left to the general way, which says who holds it.
    let mut settings = settings::of(Host::Own, draft.intent.load.lock_timeout / 10);
    let more =
        [("plan_cache_mode", "force_generic_plan"), ("pgwright.updated", "0"), ("pgwright.skipped", "0")];
    settings.extend(more.map(|(name, value)| (name, Expr::literal(value))));
    let key = locks::key("table", &draft.table.name.plainly());
    QuickOpen { settings: &settings, key, class: locks::PARTITION_CLASS }.to_string()
}

/// Writes rows that come as one array for each column. It returns a tally, and then the facts that it rests on.
/// Those are read under the write's own lock on the table, so nobody can alter it in between.
pub(crate) fn write(draft: &Draft<'_>) -> String {
    let (table, alias) = (&draft.table, &Ident::new("target"));
    let check = QuickCheck { table: Literal(&table.name.plainly()), events: draft.lookup.ledger.events };
    let tallies = &[tally::of_written(table, Action::Insert), check.to_string()];
    Returning {
        statement: &apply::of_arrays(draft, alias),
        returned: &tally::returned(table, alias),
        tallies,
    }
    .to_string()
}
