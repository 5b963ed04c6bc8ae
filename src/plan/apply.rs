//! The statements that write the staged rows, for every mode.

use super::draft::Draft;
use super::step::{Effect, Fact, Step};
use super::{merge, replace, tally};
use crate::error::Result;
use crate::mode::{Action, CustomMode, Kind, ModeContext};
use crate::name::Ident;
use crate::sql::{Expr, Insert, Unnest, Upsert, expr, fixed};

pub(super) fn mode(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (intent, alias) = (draft.intent, &Ident::new("target"));
    let rows = &Expr::from(&intent.staging());
    let (table, columns) = (&draft.table.name, &intent.fit.stored[..]);
    let insert = Insert { table, alias, columns, rows, order: &[], overriding: intent.overriding() };
    match &intent.load.mode.kind {
        _ if intent.fit.creates && (draft.sorts || !draft.aside.is_empty()) && draft.found.staged == 0 => {
            Ok(Vec::new())
        }
        Kind::Append | Kind::Overwrite | Kind::RecreatePartition => {
            let mut steps = if intent.load.mode.replaces() { replace::deletes(draft)? } else { Vec::new() };
            let insert = Insert { order: index_order(draft), ..insert };
            steps.push(tally::step(
                draft,
                "insert the rows",
                &insert.to_string(),
                alias,
                Action::Insert,
                true,
            ));
            Ok(steps)
        }
        Kind::Upsert if intent.on_conflict() => Ok(upsert(draft, insert)),
        Kind::Upsert | Kind::Merge | Kind::Sync => Ok(merge::statements(draft)),
        Kind::Custom(mode) => custom(draft, &**mode),
    }
}

/// Many rows go into an index faster in its own order, by more than the sort costs. They keep the input's order where a
/// sequence, a default or a trigger could tell.
fn index_order<'d>(draft: &'d Draft<'_>) -> &'d [Ident] {
    let (table, intent) = (&draft.table, draft.intent);
    let complete = table.columns.iter().all(|column| intent.stores(&column.name));
    let worth_it = draft.found.staged >= 50_000 && complete && !table.traits.row_triggers;
    table.traits.unique.iter().find(|index| worth_it && index.plain).map_or(&[], |index| index.columns())
}

/// An append or upsert of rows that come as one array for each column.
pub(super) fn of_arrays(draft: &Draft<'_>, alias: &Ident) -> String {
    let intent = draft.intent;
    let (table, columns) = (&draft.table.name, &intent.fit.stored[..]);
    let rows = &Expr::trusted(Unnest { columns }.to_string());
    let insert = Insert { table, alias, columns, rows, order: &[], overriding: intent.overriding() };
    if intent.on_conflict() { on_conflict(draft, insert) } else { insert.to_string() }
}

fn on_conflict(draft: &Draft<'_>, insert: Insert<'_>) -> String {
    let (update, key) = (&draft.intent.clauses[0], &draft.intent.key.target[..]);
    let updated: Vec<Ident> = update.set.iter().map(|(column, _)| column.clone()).collect();
    let excluded: Vec<_> =
        updated.iter().map(|column| (column.clone(), Expr::field("excluded", column))).collect();
    let upsert = Upsert {
        // Two upserts that take their row locks in the same order cannot deadlock.
        insert: Insert { order: key, ..insert },
        key,
        updated: &updated,
        condition: update.condition.as_ref(),
        changed: &merge::changes(&draft.table, &excluded),
        counted: !draft.is_script(),
    };
    upsert.to_string()
}

fn upsert(draft: &Draft<'_>, insert: Insert<'_>) -> Vec<Step> {
    let alias = insert.alias;
    let write =
        tally::step(draft, "upsert the rows", &on_conflict(draft, insert), alias, Action::Insert, false);
    if draft.is_script() {
        return vec![write];
    }
    vec![
        Step::new("reset the upsert's counters", fixed!("mode/upsert_reset.sql"), Effect::Call),
        write,
        Step::new(
            "read the upsert's counters",
            fixed!("mode/upsert_counts.sql"),
            Effect::Review(Fact::UpsertCounts),
        ),
    ]
}

fn custom(draft: &Draft<'_>, mode: &dyn CustomMode) -> Result<Vec<Step>> {
    let quoted = |names: &[Ident]| names.iter().map(ToString::to_string).collect();
    let context = ModeContext {
        target: draft.table.name.to_string(),
        staging: draft.intent.staging().to_string(),
        columns: quoted(&draft.intent.fit.stored),
        key: quoted(&draft.intent.key.target),
    };
    let mut steps = Vec::new();
    for (number, statement) in (1..).zip(mode.statements(&context)?) {
        let purpose = format!("run statement {number} of mode {}", mode.name());
        let sql = expr::statement(&statement.sql, &format!("statement {number} of mode {}", mode.name()))?;
        steps.push(tally::step(
            draft,
            &purpose,
            &sql.to_string(),
            &Ident::new("target"),
            statement.action,
            false,
        ));
    }
    Ok(steps)
}
