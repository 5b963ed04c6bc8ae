//! Keeps out the writers that take no advisory lock, also those that name a partition. A merge
//! needs that once another program has changed its rows.

use super::locked::TableLock;
use super::locks;
use super::logical::LogicalWrite;
use super::program::Program;
use super::step::{Effect, Step};
use super::table_locks::TableLocks;
use crate::sql::{Expr, FindSlice, LockMode, PlanScope};
use crate::syntax::name::{Ident, TableName};

const MODE: LockMode = LockMode::ShareRowExclusive;

/// Finds what to lock: the table, and the partitions that the predicate leaves. `None` if the write
/// need not keep everyone out.
pub(crate) fn find(
    write: &LogicalWrite<'_>,
    lock: TableLock,
) -> Program<'static, Option<TableLocks>> {
    let is_needed = lock.excludes_everyone && write.rules.matches_rows();
    let Some(table) = write.catalog.table.as_ref().filter(|_| is_needed) else {
        return Program::ready(None);
    };
    let whole = TableLocks::of_tree(table, MODE);
    let can_list = table.tree.is_partitioned()
        && !(write.creates() || write.alters_table() || write.is_distributed());
    if !can_list {
        return Program::ready(Some(whole));
    }
    let prune = write.scope.as_ref().map(|scope| {
        let prune = PlanScope {
            rows: &Expr::from(&table.name),
            alias: &table.name.name,
            scope,
        };
        let purpose = "have the predicate prune the partitions";
        Step::new(purpose, prune, Effect::Probe)
    });
    let slice = FindSlice {
        table: &Expr::literal(&table.name.to_string()),
        is_pruned: prune.is_some(),
    };
    let slice = Step::new("find the partitions to lock", slice, Effect::Probe);
    Program::of(prune).then(Program::query(slice, None, |rows| {
        let mut tables = Vec::new();
        for row in rows {
            let is_lockable: bool = row.get(2)?;
            // A role that has rights only on the table must lock them all through it.
            if !is_lockable {
                return Ok(Some(whole));
            }
            tables.push(TableName {
                schema: Ident::new(row.get::<&str>(0)?),
                name: Ident::new(row.get::<&str>(1)?),
            });
        }
        Ok(Some(TableLocks::new(tables, MODE)))
    }))
}

/// Goes after the `locks` have been [reserved](locks::reserve).
pub(crate) fn take(locks: TableLocks) -> Step {
    locks::in_tries("keep every other writer out", locks)
}
