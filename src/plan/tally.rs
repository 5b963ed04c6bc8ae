//! Queries that say what a statement did, in rows of an action, a partition, its LIST values and a
//! count. If the load wants its changes back, each has a row of its own, with the change at its end.

use super::changes::Changes;
use super::failure::{Failure, Remedy};
use super::locked::LockedTable;
use super::returned;
use super::wanted::Wanted;
use crate::driver::Row;
use crate::error::Result;
use crate::request::mode::Action;
use crate::sql::{self, Expr, Tally};
use crate::syntax::name::Ident;
use crate::table::Table;

/// In place of an action, for a row that only names a partition.
const TOUCHED: &str = "TOUCHED";

/// `action` is an expression over `rows`.
pub(super) fn of_rows(table: &Table, action: &Expr, rows: &Expr) -> String {
    tally(table, action, "pgwright_table", rows, "count(*)")
}

/// The rows that a statement of one action has returned under `name`, with the
/// `pgwright_change` of each row if that is `wanted`.
pub(super) fn of_statement(
    table: &Table,
    wanted: Option<&Wanted>,
    name: &Expr,
    action: Action,
) -> String {
    let action = &Expr::literal(action.verb());
    let Some(wanted) = wanted else {
        return of_rows(table, action, name);
    };
    let change = Expr::word("pgwright_change");
    let (rows, change) = match wanted.most {
        None => (name.clone(), change),
        Some(most) => {
            let rank = Expr::word("row_number() OVER (ORDER BY pgwright_change) AS pgwright_rank");
            let ranked = sql::subquery(&[Expr::word("*"), rank], Some(name), None);
            let is_kept = Expr::word("pgwright_rank").op("<=", Expr::number(most as u64));
            let kept = Expr::case([(is_kept, change)], Expr::word("NULL"));
            (ranked.named("ranked"), kept)
        }
    };
    Tally {
        action,
        table: &table.home().unwrap_or(Expr::word("pgwright_table")),
        keys: &table.tree.list_values(),
        count: &Expr::word("count(*)"),
        rows: &rows,
        change: Some(&change),
    }
    .to_string()
}

/// The partitions of `rows`, which count as nothing.
pub(super) fn touched(table: &Table, rows: &Expr) -> String {
    tally(
        table,
        &Expr::literal(TOUCHED),
        "pgwright_table",
        rows,
        "0::int8",
    )
}

/// All the rows of a table, as deleted.
pub(crate) fn of_table(table: &Table) -> String {
    let action = Expr::literal(Action::Delete.verb());
    tally(
        table,
        &action,
        "tableoid",
        &Expr::from(&table.name),
        "count(*)",
    )
}

/// `oid` is the column of `rows` that has their partition.
fn tally(
    table: &Table,
    action: &Expr,
    oid: &'static str,
    rows: &Expr,
    count: &'static str,
) -> String {
    let home = table.home().unwrap_or(Expr::word(oid));
    Tally {
        action,
        table: &home,
        keys: &table.tree.list_values(),
        count: &Expr::word(count),
        rows,
        change: None,
    }
    .to_string()
}

/// The name under which a relation of ours keeps a row's old value of the column at `position`.
pub(super) fn old_column(position: usize) -> Ident {
    Ident::new(format!("pgwright_old{}", position + 1))
}

/// The partitions that `rows` lay in before they were changed. `oid` is their column for that.
pub(super) fn of_old(table: &Table, rows: &Expr, oid: &'static str, condition: &Expr) -> String {
    let mut columns = vec![Expr::word(oid).named("pgwright_table")];
    for (at, column) in table.partition_columns().into_iter().enumerate() {
        columns.push(Expr::from(&old_column(at)).named(&column.name));
    }
    touched(
        table,
        &sql::subquery(&columns, Some(rows), Some(condition)).named("changed"),
    )
}

/// What a statement that calls its table `alias` must return for its tally.
pub(super) fn returned(table: &Table, alias: &Ident) -> Vec<Expr> {
    let mut returned = vec![Expr::field(alias, "tableoid").named("pgwright_table")];
    returned.extend(
        table
            .partition_columns()
            .into_iter()
            .map(|column| Expr::field(alias, &column.name)),
    );
    returned
}

/// One row of a tally.
pub(crate) struct Entry {
    pub action: Action,
    pub oid: u32,
    pub values: Vec<Option<String>>,
    pub rows: u64,
}

impl Entry {
    pub fn read(row: &Row) -> Result<Self> {
        let verb: &str = row.get(0)?;
        let mut actions = [Action::Insert, Action::Update, Action::Delete].into_iter();
        Ok(Self {
            action: actions
                .find(|action| action.verb() == verb)
                .unwrap_or(Action::Nothing),
            oid: row.get(1)?,
            values: row.get(2)?,
            rows: row.count(3)?,
        })
    }

    /// The position of its partition in the table's tree.
    pub fn leaf(&self, table: &Table) -> Result<usize, Failure> {
        match table.tree.find(self.oid) {
            Some(node) => Ok(node),
            // The child of an inheritance parent counts as the table itself.
            None if !table.tree.is_partitioned() => Ok(0),
            None => {
                let message = format!(
                    "{} gained a partition during the write. Try again",
                    table.name.plainly()
                );
                Err(Failure::conflict(Remedy::ExcludeWriters, message))
            }
        }
    }
}

/// Adds up the rows of a tally.
pub(super) fn read<'r>(
    locked: &LockedTable,
    wanted: Option<&Wanted>,
    rows: impl IntoIterator<Item = &'r Row>,
) -> Result<Changes, Failure> {
    let mut changes = Changes::default();
    for row in rows {
        let entry = Entry::read(row)?;
        changes.rows.add(entry.action, entry.rows);
        changes.mark(locked, entry.leaf(&locked.table)?, &entry.values);
        if let Some(wanted) = wanted
            && let Some(change) = row.get(4)?
        {
            // Deleted rows that are alike share a row of the tally.
            let alike = std::iter::repeat_n(returned::unpack(wanted, change)?, entry.rows as usize);
            changes.returned.extend(alike);
        }
    }
    Ok(changes)
}
