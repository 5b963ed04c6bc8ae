//! Has a statement say which partitions it wrote, in rows of an action, a table, key values and a count.

use super::draft::Draft;
use super::step::{Counted, Effect, Step};
use crate::report::RowCounts;
use crate::request::mode::Action;
use crate::sql::{self, Expr, Returning, Tally};
use crate::syntax::name::Ident;
use crate::table::Table;

/// In place of an action: a row that only names a partition, and one that counts the input rows acted on.
const TOUCHED: &str = "TOUCHED";
pub(crate) const ACTED: &str = "ACTED";

fn tally(table: &Table, action: &Expr, rows: &Expr, count: &'static str) -> String {
    let keys = &table.tree.list_values();
    let home = table.home().unwrap_or(Expr::word("pgwright_table"));
    Tally {
        action,
        table: &home,
        keys,
        count: &Expr::word(count),
        rows,
    }
    .to_string()
}

/// The partitions of `rows`, which count as nothing.
pub(super) fn touched(table: &Table, rows: &Expr) -> String {
    tally(table, &Expr::literal(TOUCHED), rows, "0::int8")
}

/// All the rows of a table, as deleted.
pub(crate) fn of_table(table: &Table) -> String {
    let (action, keys) = (
        &Expr::literal(Action::Delete.verb()),
        &table.tree.list_values(),
    );
    Tally {
        action,
        table: &table.home().unwrap_or(Expr::word("tableoid")),
        keys,
        count: &Expr::word("count(*)"),
        rows: &(&table.name).into(),
    }
    .to_string()
}

/// The name under which a relation of ours keeps a row's old value of the partition column at `position`.
pub(super) fn old_column(position: usize) -> Ident {
    Ident::new(format!("pgwright_old{}", position + 1))
}

/// The partitions that `rows` lay in before they were changed. `oid` is their column for that.
pub(super) fn of_old(table: &Table, rows: &Expr, oid: &'static str, condition: &Expr) -> String {
    let columns = table.partition_columns().into_iter().enumerate();
    let columns = columns.map(|(at, column)| Expr::from(&old_column(at)).named(&column.name));
    let columns: Vec<Expr> = [Expr::word(oid).named("pgwright_table")]
        .into_iter()
        .chain(columns)
        .collect();
    let rows = sql::subquery(&columns, Some(rows), Some(condition)).named("changed");
    touched(table, &rows)
}

/// What to return for the tally of a statement that calls its table `alias`.
pub(super) fn returned(table: &Table, alias: &Ident) -> Vec<Expr> {
    let columns = table
        .partition_columns()
        .into_iter()
        .map(|column| Expr::field(alias, &column.name));
    [Expr::field(alias, "tableoid").named("pgwright_table")]
        .into_iter()
        .chain(columns)
        .collect()
}

/// A statement of one action. `surveyed` says that it writes just the partitions that the survey found.
pub(super) fn step(
    draft: &Draft<'_>,
    purpose: &str,
    statement: &str,
    alias: &Ident,
    action: Action,
    surveyed: bool,
) -> Step {
    let table = &draft.table;
    let unknowable = (0..table.tree.keys.len()).any(|key| super::survey::is_unknowable(draft, key));
    if !table.tree.is_partitioned()
        || draft.is_script()
        || (surveyed && !table.traits.row_triggers && !unknowable)
    {
        return Step::new(purpose, statement, Effect::Write(Counted::Tag(action)));
    }
    let sql = Returning {
        statement,
        returned: &returned(table, alias),
        tallies: &[of_written(table, action)],
    };
    Step::new(purpose, sql, Effect::Write(Counted::Tally))
}

/// The rows that a statement of one action returned.
pub(super) fn of_written(table: &Table, action: Action) -> String {
    tally(
        table,
        &Expr::literal(action.verb()),
        &Expr::word("written"),
        "count(*)",
    )
}

/// An upsert's rows all come back as inserted. Its counters say what became of the `staged` ones.
pub(crate) fn split_upserted(counts: &mut RowCounts, staged: u64, updated: u64, skipped: u64) {
    counts.unchanged = staged.saturating_sub(counts.inserted + counts.updated + skipped);
    let updated = updated.min(counts.inserted);
    counts.updated += updated;
    counts.inserted -= updated;
    counts.skipped += skipped;
}

/// A MERGE that returns its actions, from Postgres 17 on. If rows `move`, it needs 18 to say where from.
pub(super) fn of_merge(draft: &Draft<'_>, statement: &str, moves: bool) -> String {
    let (table, written, action) = (
        &draft.table,
        &Expr::word("written"),
        &Expr::word("pgwright_clause"),
    );
    let mut returned = returned(table, &Ident::new("target"));
    returned.push(Expr::word("merge_action()").named(action));
    let mut tallies = vec![tally(table, action, written, "count(*)")];
    if moves {
        returned.push(Expr::word("old.tableoid").named("pgwright_change"));
        let columns = table.partition_columns().into_iter().enumerate();
        returned.extend(
            columns.map(|(at, column)| Expr::field("old", &column.name).named(old_column(at))),
        );
        tallies.push(of_old(
            table,
            written,
            "pgwright_change",
            &action.op("=", Expr::literal(Action::Update.verb())),
        ));
    }
    if !draft.intent.key.is_unique_in(table) {
        returned.push(Expr::word("source.pgwright_row"));
        let (action, count) = (
            &Expr::literal(ACTED),
            &Expr::word("count(DISTINCT pgwright_row)"),
        );
        tallies.push(
            Tally {
                action,
                table: &Expr::word("0::oid"),
                keys: &[],
                count,
                rows: written,
            }
            .to_string(),
        );
    }
    Returning {
        statement,
        returned: &returned,
        tallies: &tallies,
    }
    .to_string()
}
