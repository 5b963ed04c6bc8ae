//! The statements that write the staged rows, for every mode.

use super::draft::Draft;
use super::step::{Counted, Effect, Fact, Step};
use super::{fast, merge, prune, replace, straight, tally};
use crate::error::Result;
use crate::request::mode::{Action, CustomMode, Kind, ModeContext, NullKeys};
use crate::sql::{Expr, Insert, Unnest, UpdateFirst, Upsert, expr, fixed};
use crate::syntax::name::Ident;

pub(super) fn mode(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    match &intent.load.mode.kind {
        _ if straight::applies(draft) => Ok(Vec::new()),
        _ if intent.fit.creates
            && (draft.sorts || !draft.aside.is_empty())
            && draft.found.staged == 0 =>
        {
            Ok(Vec::new())
        }
        Kind::Append => Ok(vec![insert(draft)]),
        Kind::Overwrite | Kind::RecreatePartition => {
            Ok([replace::deletes(draft)?, vec![insert(draft)]].concat())
        }
        Kind::Upsert if intent.on_conflict() => Ok(update_first(draft)
            .into_iter()
            .chain(upsert(draft))
            .collect()),
        Kind::Upsert | Kind::Merge | Kind::Sync => Ok(merge::statements(draft)),
        Kind::Custom(mode) => custom(draft, &**mode),
    }
}

fn insert_of<'a>(draft: &'a Draft<'_>, alias: &'a Ident, rows: &'a Expr) -> Insert<'a> {
    let (table, columns) = (&draft.table.name, &draft.intent.fit.stored[..]);
    Insert {
        table,
        alias,
        columns,
        rows,
        order: &[],
        overriding: draft.intent.overriding(),
    }
}

pub(super) fn insert(draft: &Draft<'_>) -> Step {
    let (alias, rows) = (&Ident::new("target"), &Expr::from(&draft.intent.staging()));
    let order = if draft.found.staged >= 50_000 {
        index_order(draft)
    } else {
        &[]
    };
    let insert = Insert {
        order,
        ..insert_of(draft, alias, rows)
    };
    tally::step(
        draft,
        "insert the rows",
        &insert.to_string(),
        alias,
        Action::Insert,
        true,
    )
}

/// Many rows go into an index faster in its own order, by more than the sort costs. They keep the input's order where a
/// sequence, a default or a trigger could tell.
pub(super) fn index_order<'d>(draft: &'d Draft<'_>) -> &'d [Ident] {
    let (table, intent) = (&draft.table, draft.intent);
    let complete = table
        .columns
        .iter()
        .all(|column| intent.stores(&column.name));
    let unseen = complete && !table.traits.row_triggers;
    table
        .traits
        .unique
        .iter()
        .find(|index| unseen && index.plain)
        .map_or(&[], |index| index.columns())
}

/// An append or upsert of rows that come as one array for each column.
pub(super) fn of_arrays(draft: &Draft<'_>, alias: &Ident) -> String {
    let intent = draft.intent;
    let rows = &Expr::trusted(
        Unnest {
            columns: &intent.fit.stored,
        }
        .to_string(),
    );
    let insert = insert_of(draft, alias, rows);
    if intent.on_conflict() {
        on_conflict(draft, insert)
    } else {
        insert.to_string()
    }
}

fn on_conflict(draft: &Draft<'_>, insert: Insert<'_>) -> String {
    let (update, key) = (&draft.intent.clauses[0], &draft.intent.key.target[..]);
    let updated: Vec<Ident> = update
        .set
        .iter()
        .map(|(column, _)| column.clone())
        .collect();
    let excluded: Vec<_> = updated
        .iter()
        .map(|column| (column.clone(), Expr::field("excluded", column)))
        .collect();
    let upsert = Upsert {
        // Two upserts that take their row locks in the same order cannot deadlock.
        insert: Insert {
            order: key,
            ..insert
        },
        key,
        updated: &updated,
        condition: update.condition.as_ref(),
        changed: &merge::changes(&draft.table, &excluded),
        counted: !draft.is_script(),
    };
    upsert.to_string()
}

fn upsert(draft: &Draft<'_>) -> Vec<Step> {
    let (alias, rows) = (&Ident::new("target"), &Expr::from(&draft.intent.staging()));
    let insert = insert_of(draft, alias, rows);
    let write = tally::step(
        draft,
        "upsert the rows",
        &on_conflict(draft, insert),
        alias,
        Action::Insert,
        false,
    );
    if draft.is_script() {
        return vec![write];
    }
    vec![
        Step::new(
            "reset the upsert's counters",
            fixed!("mode/upsert_reset.sql"),
            Effect::Call,
        ),
        write,
        Step::new(
            "read the upsert's counters",
            fixed!("mode/upsert_counts.sql"),
            Effect::Review(Fact::UpsertCounts),
        ),
    ]
}

/// Whether an UPDATE would do to a matched row just what ON CONFLICT does, unless a trigger is watching.
pub(super) fn may_update_first(draft: &Draft<'_>) -> bool {
    let intent = draft.intent;
    let all_given = draft
        .table
        .columns
        .iter()
        .all(|column| column.traits.sequence.is_none() && intent.stores(&column.name));
    intent.on_conflict()
        && intent.load.mode.update_if.is_none()
        && !(intent.fit.creates || intent.reloads() || intent.clauses[0].set.is_empty())
        && intent.key.nulls != Some(NullKeys::Match)
        && all_given
        // Under a second unique index, the order of the rows decides whether they collide.
        && draft.table.traits.unique.len() == 1
}

/// ON CONFLICT probes an index and locks a row before it updates it. For many rows a join is faster, and leaves it only
/// the new and the unchanged ones. It takes its row locks in no set order, so it relies on a retry after a deadlock.
fn update_first(draft: &Draft<'_>) -> Option<Step> {
    (draft.found.unwatched()
        && may_update_first(draft)
        && fast::is_large(draft, draft.found.staged))
    .then_some(())?;
    let (table, set) = (&draft.table, &draft.intent.clauses[0].set);
    let terms = [
        Some(merge::matching(draft).0),
        prune::to_arrivals(draft),
        Some(merge::changes(table, set)),
    ];
    let update = UpdateFirst {
        table: &table.name,
        only: !table.tree.is_partitioned(),
        staging: &draft.intent.staging(),
        key: &draft.intent.key.source,
        updated: &set
            .iter()
            .map(|(column, _)| column.clone())
            .collect::<Vec<_>>(),
        condition: &Expr::all(terms.into_iter().flatten()),
        returned: &tally::returned(table, &Ident::new("target")),
        tally: &tally::of_written(table, Action::Update),
    };
    Some(Step::new(
        "update the rows that differ",
        update,
        Effect::Write(Counted::Tally),
    ))
}

fn custom(draft: &Draft<'_>, mode: &dyn CustomMode) -> Result<Vec<Step>> {
    let quoted = |names: &[Ident]| names.iter().map(ToString::to_string).collect();
    let context = ModeContext {
        target: draft.table.name.to_string(),
        staging: draft.rows().to_string(),
        columns: quoted(&draft.intent.fit.stored),
        key: quoted(&draft.intent.key.target),
    };
    let mut steps = Vec::new();
    for (number, statement) in (1..).zip(mode.statements(&context)?) {
        let purpose = format!("run statement {number} of mode {}", mode.name());
        let sql = expr::statement(
            &statement.sql,
            &format!("statement {number} of mode {}", mode.name()),
        )?;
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
