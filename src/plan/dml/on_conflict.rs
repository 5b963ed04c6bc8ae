//! INSERT ON CONFLICT, for upsert and insert-new.

use super::counter::Reach;
use super::insert::{self, target_alias};
use super::operands::Dml;
use super::{clauses, following, prune};
use crate::driver::Row;
use crate::error::{Message, OptionName, message};
use crate::plan::changes::Changes;
use crate::plan::checks;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::report::RowCounts;
use crate::request::mode::Action;
use crate::sql::{self, Expr, When, fixed};
use crate::syntax::name::Ident;
use crate::table::{Column, NamedIndex};

#[derive(askama::Template)]
#[template(path = "mode/upsert.sql")]
struct Upsert<'a> {
    insert: &'a str,
    key: &'a [Expr],
    predicate: Option<&'a Expr>,
    set: &'a [(Ident, Expr)],
    condition: Option<&'a Expr>,
    changed: &'a Expr,
    counted: bool,
    note: Option<&'a Expr>,
}

/// Whether ON CONFLICT can do this write. If not, it is a MERGE.
pub(crate) fn is_possible(write: &LogicalWrite<'_>) -> bool {
    obstacle(write).is_none()
}

/// Why it cannot.
pub(crate) fn obstacle(write: &LogicalWrite<'_>) -> Option<Message> {
    let mut indexes = write.table().traits.unique.iter();
    if indexes.any(|index| index.is_on(&write.key.target) && !index.immediate) {
        return Some("the key is deferrable".into());
    }
    if write.is_distributed() {
        return Some("Citus manages the table".into());
    }
    against_update(write, write.update()?)
}

fn against_update(write: &LogicalWrite<'_>, update: &When) -> Option<Message> {
    let table = write.table();
    let mode = &write.load.mode;
    // The row to insert is checked before the conflict is found.
    let would_be_refused = |column: &&Column| {
        let is_filled =
            write.stores(&column.name) || column.fills_itself() || column.traits.default.is_some();
        column.traits.not_null && !is_filled
    };
    // The update sees only that row.
    let mut excluded = write.columns.input.iter();
    let reads_excluded = excluded.any(|column| {
        let is_read = mode.update_if.is_some()
            || mode
                .update
                .set
                .iter()
                .any(|(_, sql)| column.appears_in(sql));
        is_read && !write.stores(&column.name)
    });
    // It cannot move a row to another partition, and a new key might be another input row's.
    let mut assigned = mode
        .update
        .set
        .iter()
        .flat_map(|(name, _)| table.find(name));
    let moves_row = assigned.any(|column| {
        write.key.target.contains(&column.name) || table.partition_columns().contains(&column)
    });

    if write.columns.is_sparse {
        Some(message!("{} is given", OptionName::Sparse))
    } else if let Some(column) = table.columns.iter().find(would_be_refused) {
        Some(format!("the input lacks {}, which is NOT NULL", column.name).into())
    } else if reads_excluded {
        Some(message!(
            "the update may read a column of {}",
            OptionName::Exclude
        ))
    } else if update.condition.is_some() && update.set.is_empty() {
        Some("the update has a condition and no column".into())
    } else if moves_row {
        Some(message!("{} changes the key", OptionName::UpdateSet))
    } else {
        None
    }
}

/// The statement that writes `rows`. With no update, it leaves the matched rows alone.
pub(super) fn sql(write: &LogicalWrite<'_>, rows: &Expr) -> String {
    let update = write.update();
    let assignments = update.into_iter().flat_map(|update| &update.set);
    let set: Vec<_> = assignments
        .map(|(column, value)| (column.clone(), on_conflict(write, column, value)))
        .collect();
    let predicate = write.key.arbiter.as_ref().and_then(NamedIndex::predicate);
    let note = following::before_conflict(write);
    let upsert = Upsert {
        // Two upserts that take their row locks in the same order cannot deadlock.
        insert: &insert::sql(write, rows, &write.key.target),
        key: &checks::identity(write),
        predicate: predicate.as_ref(),
        set: &set,
        condition: update.and_then(|update| update.condition.as_ref()),
        changed: &clauses::would_change(write.table(), &set),
        counted: !write.context.is_script,
        note: note.as_ref(),
    };
    upsert.to_string()
}

/// The `value` of `column` where the input row is called `excluded`.
fn on_conflict(write: &LogicalWrite<'_>, column: &Ident, value: &Expr) -> Expr {
    if *value == Expr::field("source", column) {
        return Expr::field("excluded", column);
    }
    // `excluded` also has the columns that the input lacks, which a bare name must not find.
    let stored = write.columns.stored.iter();
    let given: Vec<Expr> = stored.map(|name| Expr::field("excluded", name)).collect();
    let source = sql::subquery(&given, None, None).named("source");
    let target = sql::subquery(&[Expr::word("target.*")], None, None).named("target");
    let both = source.op("CROSS JOIN", target);
    sql::subquery(std::slice::from_ref(value), Some(&both), None)
}

/// Inserts the rows whose keys the table lacks.
///
/// DO NOTHING alone would do, but only after it has drawn a row's identity, and waited for whoever
/// is changing its match. So it is left the rows that another writer inserts meanwhile.
pub(crate) fn insert_new(dml: Dml<'_>) -> Program<'_, Changes> {
    let rows = dml.operands.staged.rows().named("source");
    let is_new = Expr::word("NOT EXISTS").then(&matches(dml));
    let rows = sql::subquery(&[Expr::word("*")], Some(&rows), Some(&is_new));
    dml.counter().statement(
        "insert the new rows",
        &sql(dml.operands.write, &rows),
        &target_alias(),
        Action::Insert,
        Reach::Unknown,
    )
}

/// A subquery for the rows of the table that `source` is sure to conflict with. It leaves out a
/// match on NULL, which no index could find.
pub(super) fn matches(dml: Dml<'_>) -> Expr {
    let write = dml.operands.write;
    let table = dml.operands.table();
    let mut rows = Expr::from(&table.name);
    // ON CONFLICT does not see the rows of an inheriting table.
    if !table.tree.is_partitioned() {
        rows = Expr::word("ONLY").then(&rows);
    }
    let mut terms = Vec::new();
    if let Some(index) = &write.key.arbiter {
        // Under these names, the table's columns do not hide those of `source`.
        let mut parts = Vec::new();
        for (number, value) in (1..).zip(checks::identity(write)) {
            let name = Ident::new(format!("pgwright_key{number}"));
            parts.push(value.named(&name));
            terms.push(Expr::field("target", name).op("=", value));
        }
        terms.extend(checks::indexed(write));
        rows = sql::subquery(&parts, Some(&rows), index.predicate().as_ref());
    } else {
        let has_null = vec![false; write.key.target.len()];
        terms.push(
            write
                .key
                .matching(&write.columns, Some(&has_null))
                .condition,
        );
        terms.extend(prune::to_routes(dml));
    }
    let rows = rows.named("target");
    sql::subquery(&[Expr::number(1)], Some(&rows), Some(&Expr::all(terms)))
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
    upsert
        .zip(counters())
        .map(move |(changes, counters)| Changes {
            rows: counters.split(changes.rows, dml.rows),
            ..changes
        })
}

pub(super) fn counters() -> Program<'static, Counters> {
    // A counter that is unset is NULL or empty. The query's leading 0 makes a number of either.
    let read = Step::new(
        "read the upsert's counters",
        fixed!("mode/upsert_counts.sql"),
        Effect::Inspect,
    );
    Program::query(read, Counters::default(), |rows| {
        let row = Row::only(rows)?;
        Ok(Counters {
            updated: row.count(0)?,
            skipped: row.count(1)?,
        })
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
