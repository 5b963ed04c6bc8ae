//! The two statements of a small append or upsert that repeats an earlier one.

use super::draft::Draft;
use super::intent::Host;
use super::{apply, locks, settings, tally};
use crate::sql::{Expr, QuickOpen, QuickWrite};
use crate::syntax::name::{Ident, Literal};

/// Whether the same load could have been one statement on the table as it now is.
pub(crate) fn suits(draft: &Draft<'_>) -> bool {
    let (intent, table) = (draft.intent, &draft.table);
    let moves_sequence = table
        .columns
        .iter()
        .any(|column| column.traits.sequence.is_some() && intent.stores(&column.name));
    let as_found = !intent.fit.creates
        && !draft.adds_columns()
        && draft.found.subscribed.is_empty()
        && table.traits.root.is_none()
        && !intent.is_distributed();
    let direct = intent.fit.raw.is_none()
        && intent.load.exclude.is_empty()
        && (!intent.load.mode.matches_rows() || intent.on_conflict());
    as_found && direct && !moves_sequence
}

/// Sets the session up and takes the locks.
pub(crate) fn opening(draft: &Draft<'_>) -> String {
    // A lock that is not given soon is left to the general way, which says who holds it.
    let mut settings = settings::of(Host::Own, draft.intent.load.lock_timeout / 10);
    let more = [
        ("plan_cache_mode", "force_generic_plan"),
        ("pgwright.updated", "0"),
        ("pgwright.skipped", "0"),
    ];
    settings.extend(more.map(|(name, value)| (name, Expr::literal(value))));
    let key = locks::key("table", &draft.table.name.plainly());
    QuickOpen {
        settings: &settings,
        key,
        class: locks::PARTITION_CLASS,
    }
    .to_string()
}

/// Writes rows that come as one array for each column. Its one row says where they went, and whether the table may
/// have changed.
pub(crate) fn write(draft: &Draft<'_>) -> String {
    let (table, alias, given) = (
        &draft.table,
        &Ident::new("target"),
        &draft.intent.load.target.name,
    );
    let given = given
        .schema
        .iter()
        .chain([&given.name])
        .map(Ident::to_string)
        .collect::<Vec<_>>()
        .join(".");
    let write = QuickWrite {
        statement: &apply::of_arrays(draft, alias),
        returned: &tally::returned(table, alias),
        keys: &table.tree.list_values(),
        given: Literal(&given),
        oid: table.tree.nodes[0].oid,
        table: Literal(&table.name.plainly()),
        events: draft.lookup.ledger.events,
        nested: table.tree.nodes.iter().any(|node| node.depth > 1),
    };
    write.to_string()
}
