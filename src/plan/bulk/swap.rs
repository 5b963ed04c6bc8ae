//! Replaces whole partitions by exchanging them for load tables, which leaves no dead rows.

use std::collections::BTreeMap;

use super::load_table::{self, LoadTable};
use crate::driver::Row;
use crate::plan::changes::Changes;
use crate::plan::dml::replace;
use crate::plan::failure::Failure;
use crate::plan::hazard::HazardKind;
use crate::plan::locks;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::step::{Effect, InPlan, Step};
use crate::sql::{
    self, CloneIndexesAndGrants, CountReplaced, Do, Exchange, Expr, LockTables, PredicateCoverage,
    SwapBlockers,
};
use crate::syntax::name::{Literal, TableName};
use crate::table::Table;

/// The leaves that cannot be swapped, by their position in the tree.
pub(crate) type Unswappable = BTreeMap<usize, Reason>;

/// Asks which of these leaves have something that a rebuilt one would lose.
pub(crate) fn blockers<'a>(table: &'a Table, leaves: &[usize]) -> Program<'a, Unswappable> {
    if leaves.is_empty() {
        return Program::ready(Unswappable::new());
    }
    let oids: Vec<u32> = leaves
        .iter()
        .map(|leaf| table.tree.nodes[*leaf].oid)
        .collect();
    let purpose = "see which partitions can be rebuilt as they are";
    unswappable(
        table,
        Step::new(purpose, SwapBlockers { leaves: &oids }, Effect::Probe),
    )
}

/// Asks which of these leaves hold a row that the predicate spares.
pub(crate) fn predicate_coverage<'a>(
    write: &LogicalWrite<'_>,
    table: &'a Table,
    leaves: &[usize],
) -> Program<'a, Unswappable> {
    let Some(scope) = write.scope.as_ref().filter(|_| !leaves.is_empty()) else {
        return Program::ready(Unswappable::new());
    };
    let query = |added: &[Expr]| {
        let nodes = leaves.iter().map(|leaf| &table.tree.nodes[*leaf]);
        let leaves: Vec<(u32, Expr)> = nodes
            .map(|node| {
                let rows = load_table::sample_rows(table, scope, &node.name);
                (node.oid, with_columns(rows, added))
            })
            .collect();
        let sql = PredicateCoverage {
            leaves: &leaves,
            alias: &table.name.name,
            scope,
        };
        sql.to_string()
    };
    let purpose = "see which partitions the predicate covers";
    let step = Step::new(purpose, query(&[]), Effect::Probe);
    // The predicate may read a column that a plan has not added.
    let added: Vec<Expr> = write
        .added_columns()
        .map(|column| column.default().named(&column.name))
        .collect();
    unswappable(table, step.in_plan(InPlan::RunsInstead(query(&added))))
}

fn with_columns(rows: Expr, added: &[Expr]) -> Expr {
    if added.is_empty() {
        return rows;
    }
    let columns = [&[Expr::word("*")], added].concat();
    sql::subquery(&columns, Some(&rows.named("old")), None)
}

/// A step that returns oids, each with a reason or NULL.
fn unswappable(table: &Table, step: Step) -> Program<'_, Unswappable> {
    Program::query(step, Unswappable::new(), |rows| {
        let mut found = Unswappable::new();
        for row in rows {
            let reason = row.get::<Option<&str>>(1)?.map(Reason::new);
            found.extend(table.tree.find(row.get(0)?).zip(reason));
        }
        Ok(found)
    })
}

/// Each load table that is swapped in, with the partition that it replaces.
fn pairs<'t>(
    table: &'t Table,
    load_tables: &'t [LoadTable],
) -> impl Iterator<Item = (&'t TableName, &'t TableName)> {
    let swapped = load_tables
        .iter()
        .filter(|load_table| load_table.is_swapped_in);
    swapped.map(|load_table| (&load_table.name, &table.tree.nodes[load_table.leaf()].name))
}

fn as_text(table: &TableName) -> Expr {
    Expr::literal(&table.to_string())
}

fn do_block(purpose: String, body: impl ToString) -> Step {
    Step::new(
        purpose,
        Do {
            body: Literal(&body.to_string()),
        },
        Effect::Define,
    )
}

/// All that can be done while readers still read the old partitions. The changes are the rows that
/// will go.
pub(crate) fn prepare(
    write: &LogicalWrite<'_>,
    table: &Table,
    load_tables: &[LoadTable],
) -> Program<'static, Changes> {
    let programs = pairs(table, load_tables).map(|(load_table, leaf)| {
        let lock = LockTables {
            tables: std::slice::from_ref(leaf),
            only: true,
            mode: sql::LockMode::ShareRowExclusive,
            waits: true,
        };
        let hazard = format!(
            "all other writes to {} wait until the commit",
            leaf.plainly()
        );
        let lock = Step::new(
            "keep every other writer out of the partition",
            lock,
            Effect::LockTable { readers: false },
        )
        .hazard(HazardKind::BlocksWriters, hazard);
        let clone = CloneIndexesAndGrants {
            leaf: &as_text(leaf),
            load_table: &as_text(load_table),
        };
        let clone = do_block(
            format!(
                "give the load table the indexes and grants of {}",
                leaf.plainly()
            ),
            clone,
        );
        Program::from(lock)
            .then(count_replaced(write, leaf))
            .followed_by(Program::of([clone, load_table::analyze(load_table)]))
    });
    Program::all(programs).map(Changes::sum)
}

/// Runs under the partition's lock, so it also finds a row that came in after the predicate's
/// coverage was seen.
fn count_replaced(write: &LogicalWrite<'_>, leaf: &TableName) -> Program<'static, Changes> {
    let scope = &Expr::all(write.scope.clone());
    let count = CountReplaced {
        leaf,
        alias: &write.table().name.name,
        scope,
    };
    Program::query(
        Step::new("count the rows to replace", count, Effect::Inspect),
        Changes::unknown(),
        |rows| {
            let row = Row::only(rows)?;
            let mut changes = Changes::default();
            changes.rows.deleted = row.count(0)?;
            if row.count(1)? != changes.rows.deleted {
                return Err(Failure::FallBack(Reason::new(
                    "the predicate covers only part of the partition",
                )));
            }
            Ok(changes)
        },
    )
}

/// Drops the old partitions and attaches the new. Dropping one locks out the readers of its table,
/// so that lock is first taken in short tries.
pub(crate) fn exchange(
    write: &LogicalWrite<'_>,
    table: &Table,
    load_tables: &[LoadTable],
) -> Program<'static, ()> {
    let swapped = load_tables
        .iter()
        .filter(|load_table| load_table.is_swapped_in);
    let paths = swapped.flat_map(|load_table| table.tree.path(load_table.leaf()));
    let mut below: Vec<_> = paths.map(|(_, node)| (node.depth, &node.name)).collect();
    if below.is_empty() || write.load.dry_run {
        return Program::nothing();
    }
    below.sort();
    below.dedup();
    let mut from_the_top = vec![table.name.clone()];
    from_the_top.extend(below.into_iter().map(|(_, name)| name.clone()));

    let hazard = "queries on the table wait from the exchange until the commit, and one with an \
                  older snapshot then finds the swapped partitions empty";
    let mut steps = vec![locks::gate(from_the_top).hazard(HazardKind::BlocksReaders, hazard)];
    for (load_table, leaf) in pairs(table, load_tables) {
        let exchange = Exchange {
            leaf: &as_text(leaf),
            load_table: &as_text(load_table),
        };
        let step = do_block(format!("exchange partition {}", leaf.plainly()), exchange);
        steps.push(step.hazard(HazardKind::DeletesRows, replace::hazard(write)));
    }
    Program::of(steps)
}
