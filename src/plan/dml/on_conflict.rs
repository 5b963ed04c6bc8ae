//! INSERT ON CONFLICT, for an upsert.

use super::counter::Reach;
use super::insert::{self, target_alias};
use super::operands::Dml;
use super::{clauses, following, prune};
use crate::driver::Row;
use crate::plan::changes::Changes;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::plan::tally;
use crate::report::RowCounts;
use crate::request::mode::{Action, NullKeys};
use crate::sql::{Expr, UpdateFirst, When, fixed};
use crate::syntax::name::Ident;
use crate::table::Column;

#[derive(askama::Template)]
#[template(path = "mode/upsert.sql")]
struct Upsert<'a> {
    insert: &'a str,
    key: &'a [Ident],
    updated: &'a [Ident],
    condition: Option<&'a Expr>,
    changed: &'a Expr,
    counted: bool,
    note: Option<&'a Expr>,
}

/// An upsert's first clause is its update.
fn update<'w>(write: &'w LogicalWrite<'_>) -> &'w When {
    &write.clauses[0]
}

fn updated_columns(write: &LogicalWrite<'_>) -> Vec<Ident> {
    update(write)
        .set
        .iter()
        .map(|(column, _)| column.clone())
        .collect()
}

/// Whether ON CONFLICT can do this upsert. If not, it is a MERGE.
pub(crate) fn is_possible(write: &LogicalWrite<'_>) -> bool {
    let table = write.table();
    if !write.has_case(crate::request::mode::Case::Matched) {
        return true;
    }
    // The row to insert is checked before the conflict is found.
    let would_be_refused = |column: &Column| {
        let is_filled =
            write.stores(&column.name) || column.fills_itself() || column.traits.default.is_some();
        column.traits.not_null && !is_filled
    };
    // A condition sees only that row, and DO NOTHING has no place for one.
    let loses_condition = update(write).condition.is_some()
        && (!write.load.exclude.is_empty() || update(write).set.is_empty());
    let is_deferrable = table
        .traits
        .unique
        .iter()
        .any(|index| index.is_on(&write.key.target) && !index.immediate);
    !(table.columns.iter().any(would_be_refused)
        || loses_condition
        || is_deferrable
        || write.is_distributed())
}

/// The statement that upserts `rows`.
pub(crate) fn sql(write: &LogicalWrite<'_>, rows: &Expr) -> String {
    let key = &write.key.target;
    let updated = updated_columns(write);
    let excluded: Vec<_> = updated
        .iter()
        .map(|column| (column.clone(), Expr::field("excluded", column)))
        .collect();
    let note = following::before_conflict(write);
    let upsert = Upsert {
        // Two upserts that take their row locks in the same order cannot deadlock.
        insert: &insert::sql(write, rows, key),
        key,
        updated: &updated,
        condition: update(write).condition.as_ref(),
        changed: &clauses::would_change(write.table(), &excluded),
        counted: !write.context.is_script,
        note: note.as_ref(),
    };
    upsert.to_string()
}

pub(crate) fn insert_new(dml: Dml<'_>) -> Program<'_, Changes> {
    let write = dml.operands.write;
    let key = &write.key.target;
    let upsert = Upsert {
        insert: &insert::sql(write, &dml.operands.staged.rows(), key),
        key,
        updated: &[],
        condition: None,
        changed: &Expr::word("false"),
        counted: false,
        note: None,
    };
    dml.counter().statement(
        "insert the new rows",
        &upsert.to_string(),
        &target_alias(),
        Action::Insert,
        Reach::Unknown,
    )
}

pub(crate) fn statements(dml: Dml<'_>) -> Program<'_, Changes> {
    let write = dml.operands.write;
    let sql = sql(write, &dml.operands.staged.rows());
    let upsert = dml.counter().statement(
        "upsert the rows",
        &sql,
        &target_alias(),
        Action::Insert,
        Reach::Unknown,
    );
    if write.context.is_script {
        return upsert;
    }
    let reset = Step::new(
        "reset the upsert's counters",
        fixed!("mode/upsert_reset.sql"),
        Effect::Call,
    );
    let read = Step::new(
        "read the upsert's counters",
        fixed!("mode/upsert_counts.sql"),
        Effect::Inspect,
    );
    let counters = Program::query(read, Counters::default(), |rows| {
        let row = Row::only(rows)?;
        Ok(Counters {
            updated: row.count(0)?,
            skipped: row.count(1)?,
        })
    });
    update_first(dml)
        .followed_by(reset.into())
        .plus(upsert)
        .zip(counters)
        .map(move |(changes, counters)| Changes {
            rows: counters.split(changes.rows, dml.rows),
            ..changes
        })
}

/// What the statement has counted in settings of the session.
#[derive(Default)]
pub(crate) struct Counters {
    pub updated: u64,
    pub skipped: u64,
}

impl Counters {
    /// The rows that ON CONFLICT writes all come back as inserted. This says what became of all the
    /// `input` rows.
    pub fn split(&self, mut rows: RowCounts, input: u64) -> RowCounts {
        rows.unchanged = input.saturating_sub(rows.inserted + rows.updated + self.skipped);
        let updated = self.updated.min(rows.inserted);
        rows.updated += updated;
        rows.inserted -= updated;
        rows.skipped += self.skipped;
        rows
    }
}

/// Whether an UPDATE would do to a matched row just what ON CONFLICT does.
fn may_update_first(dml: Dml<'_>) -> bool {
    let write = dml.operands.write;
    let table = dml.operands.table();
    let is_given = |column: &Column| column.traits.sequence.is_none() && write.stores(&column.name);
    let has_rows_to_update = !write.creates() && !write.reloads && !update(write).set.is_empty();
    has_rows_to_update
        && update(write).condition.is_none()
        && write.key.nulls != Some(NullKeys::Match)
        && table.columns.iter().all(is_given)
        // Under a second unique index, the order of the rows decides whether they collide.
        && table.unique_indexes().count() == 1
}

/// ON CONFLICT probes an index and locks a row before it updates it. For many rows a join is
/// faster, and leaves it only the new and the unchanged ones. It takes its row locks in no set
/// order, so it relies on a retry after a deadlock.
fn update_first(dml: Dml<'_>) -> Program<'_, Changes> {
    if !dml.is_large_and_unobserved || !may_update_first(dml) {
        return Program::ready(Changes::default());
    }
    let write = dml.operands.write;
    let table = dml.operands.table();
    let mut terms = vec![dml.operands.matching().condition];
    terms.extend(prune::to_routes(dml));
    terms.push(clauses::would_change(table, &update(write).set));
    let sql = UpdateFirst {
        table: &table.name,
        only: !table.tree.is_partitioned(),
        staging: &dml.operands.staged.table,
        key: &write.key.source,
        updated: &updated_columns(write),
        condition: &Expr::all(terms),
        returned: &tally::returned(table, &target_alias()),
        tally: &tally::of_written(table, Action::Update),
    };
    dml.counter()
        .by_tally(Step::new("update the rows that differ", sql, Effect::Write))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counters_account_for_every_input_row() {
        let returned = RowCounts {
            inserted: 5,
            updated: 10,
            ..RowCounts::default()
        };
        let rows = Counters {
            updated: 2,
            skipped: 1,
        }
        .split(returned, 20);
        assert_eq!(
            (rows.inserted, rows.updated, rows.skipped, rows.unchanged),
            (3, 12, 1, 4)
        );
    }
}
