//! Replaces whole partitions by exchanging them for load tables, which leaves no dead rows.
//!
//! A swap keeps more and more sessions out, each for as short a time as it can:
//!
//! 1. DDL and maintenance, from before the load table is made ([`reserve`]).
//! 2. Writers, once the load table is filled and indexed ([`count_replaced`]).
//! 3. Readers, for the [`exchange`].

use std::collections::{BTreeMap, BTreeSet};

use super::load_table::{self, LoadTable, as_text, do_block};
use super::rewrite::{self, Versions};
use super::swappable;
use crate::driver::Row;
use crate::plan::changes::Changes;
use crate::plan::dml::replace;
use crate::plan::failure::{Failure, Remedy};
use crate::plan::hazard::HazardKind;
use crate::plan::locks;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::plan::table_locks::TableLocks;
use crate::sql::{Attach, Bound, CountReplaced, Detach, Exchange, Expr, LockMode};
use crate::syntax::name::{TableName, listed};
use crate::table::{Node, PartitionTree, Table};

fn swapped_in(load_tables: &[LoadTable]) -> impl Iterator<Item = &LoadTable> {
    let is_swapped_in = |load_table: &&LoadTable| load_table.is_swapped_in;
    load_tables.iter().filter(is_swapped_in)
}

/// The name of the partition that a load table replaces.
fn replaced<'t>(table: &'t Table, load_table: &LoadTable) -> &'t TableName {
    &table.tree.nodes[load_table.leaf()].name
}

/// The position of the DEFAULT partition of `parent`.
fn default_of(tree: &PartitionTree, parent: usize) -> Option<usize> {
    let mut children = tree.nodes[parent].children.iter().copied();
    children.find(|child| tree.nodes[*child].bound == Bound::Default)
}

/// Every table that the exchange locks, from the top down as queries lock them. Empty if nothing is
/// swapped.
pub(crate) fn locked_tables(table: &Table, load_tables: &[LoadTable]) -> Vec<TableName> {
    let tree = &table.tree;
    let mut nodes = BTreeSet::new();
    let mut parents = BTreeSet::new();
    for leaf in swapped_in(load_tables).map(LoadTable::leaf) {
        parents.extend(tree.nodes[leaf].parent);
        nodes.extend(std::iter::successors(Some(leaf), |node| {
            tree.nodes[*node].parent
        }));
    }
    let defaults = parents.iter().filter_map(|at| default_of(tree, *at));
    let mut beneath_default: Vec<usize> = defaults.collect();
    while let Some(node) = beneath_default.pop() {
        nodes.insert(node);
        beneath_default.extend(&tree.nodes[node].children);
    }
    let mut nodes: Vec<&Node> = nodes.iter().map(|node| &tree.nodes[*node]).collect();
    nodes.sort_by_key(|node| node.depth);
    nodes.iter().map(|node| node.name.clone()).collect()
}

/// Keeps DDL and maintenance from the partitions, which the load tables are about to be made like.
/// What began later would come to wait for this write, and the exchange for it.
pub(crate) fn reserve(table: &Table, load_tables: &[LoadTable]) -> Program<'static, ()> {
    let tables = locked_tables(table, load_tables);
    if tables.is_empty() {
        return Program::nothing();
    }
    let purpose = "keep DDL and maintenance from the partitions to swap";
    let locks = TableLocks::new(tables, LockMode::ShareUpdateExclusive);
    // CREATE INDEX CONCURRENTLY waits for our whole transaction, so no further try helps.
    let fall_back = |failure: Failure| match failure.remedy() {
        Some(Remedy::HoldEarlier | Remedy::ExcludeWriters) => Failure::FallBack(Reason::new(
            "another session is maintaining the table, and waits for this write",
        )),
        _ => failure,
    };
    Program::from(locks::in_tries(purpose, locks)).map_failure(fall_back)
}

/// Indexes and analyzes the load tables, while others still read and write the old partitions.
pub(crate) fn prepare(table: &Table, load_tables: &[LoadTable]) -> Program<'static, ()> {
    let mut steps = Vec::new();
    for load_table in swapped_in(load_tables) {
        let leaf = replaced(table, load_table);
        steps.push(load_table.clone_indexes(leaf));
        steps.push(load_table::analyze(&load_table.name));
    }
    Program::of(steps)
}

/// Keeps writers from the old partitions. The changes are the rows that will go, except in those
/// that were `rewritten`, whose rows are counted already.
pub(crate) fn count_replaced(
    write: &LogicalWrite<'_>,
    table: &Table,
    load_tables: &[LoadTable],
    rewritten: &Versions,
) -> Program<'static, Changes> {
    let mut leaves = Vec::new();
    let mut counts = Vec::new();
    for load_table in swapped_in(load_tables) {
        let leaf = replaced(table, load_table);
        leaves.push(leaf.clone());
        counts.push(if write.rules.replaces() {
            count(write, leaf)
        } else {
            let versions = rewritten.get(&load_table.leaf()).cloned();
            // A row outside the predicate may have come in before the partition was read.
            let in_scope = write.scope.as_ref().map(|_| count(write, leaf));
            let checks = rewrite::is_as_it_was(leaf, versions).then(Program::all(in_scope));
            checks.map(|_| Changes::default())
        });
    }
    let counts = Program::all(counts).map(Changes::sum);
    if leaves.is_empty() || write.load.dry_run {
        return counts;
    }
    let names = listed(leaves.iter().map(TableName::plainly));
    let mut hazard = format!("other writes to {names} wait from the count until the commit");
    if write.rules.replaces() {
        hazard += ", and the rows that they wrote before it are replaced too";
    }
    let purpose = "keep every other writer out of the partitions to swap";
    let lock = locks::in_tries(
        purpose,
        TableLocks::new(leaves, LockMode::ShareRowExclusive),
    );
    Program::from(lock.hazard(HazardKind::BlocksWriters, hazard)).then(counts)
}

/// Runs under the partition's lock, so it also finds a row that came in after the predicate's
/// coverage was seen.
fn count(write: &LogicalWrite<'_>, leaf: &TableName) -> Program<'static, Changes> {
    let count = CountReplaced {
        leaf,
        alias: &write.table().name.name,
        scope: &Expr::all(write.scope.clone()),
    };
    let step = Step::new("count the rows to replace", count, Effect::Inspect);
    Program::query(step, Changes::unknown(), |rows| {
        let row = Row::only(rows)?;
        let mut changes = Changes::default();
        changes.rows.deleted = row.count(0)?;
        if row.count(1)? != changes.rows.deleted {
            return Err(Failure::FallBack(Reason::new(
                "the predicate covers only part of the partition",
            )));
        }
        Ok(changes)
    })
}

/// Passes the commit gate on the `gated` tables, which include the [`locked_tables`]. Then it drops
/// the old partitions and attaches the new.
pub(crate) fn exchange<'a>(
    write: &LogicalWrite<'_>,
    table: &'a Table,
    load_tables: &[LoadTable],
    gated: Vec<TableName>,
) -> Program<'a, ()> {
    if write.load.dry_run {
        return Program::nothing();
    }
    let hazard = "queries on the table wait from the exchange until the commit. One with an older \
                  snapshot, such as a backup that has not yet locked the table, then sees the new \
                  rows of the swapped partitions beside the old rows of everything else";
    let gate = locks::gate(gated).hazard(HazardKind::BlocksReaders, hazard);
    let leaves: Vec<usize> = swapped_in(load_tables).map(LoadTable::leaf).collect();

    let (mut steps, put_back) = set_defaults_aside(&table.tree, &leaves);
    for load_table in swapped_in(load_tables) {
        let leaf = replaced(table, load_table);
        let exchange = Exchange {
            leaf: &as_text(leaf),
            load_table: &as_text(&load_table.name),
        };
        let step = do_block(format!("exchange partition {}", leaf.plainly()), exchange);
        // A mode that matches rows says what it deletes with its own statements.
        steps.push(match write.rules.replaces() {
            true => step.hazard(HazardKind::DeletesRows, replace::hazard(write)),
            false => step,
        });
    }
    steps.extend(put_back);
    Program::from(gate)
        .then(swappable::still_swappable(table, &leaves))
        .then(Program::of(steps))
}

/// Every ATTACH reads the whole DEFAULT partition beside it, while readers wait. So one that stands
/// beside several of these `leaves` is detached first, and read once when it is attached again.
/// Returns the steps for before and for after.
fn set_defaults_aside(tree: &PartitionTree, leaves: &[usize]) -> (Vec<Step>, Vec<Step>) {
    let mut swapped_beneath = BTreeMap::<usize, usize>::new();
    for parent in leaves.iter().filter_map(|leaf| tree.nodes[*leaf].parent) {
        *swapped_beneath.entry(parent).or_default() += 1;
    }
    let mut before = Vec::new();
    let mut after = Vec::new();
    for (parent, swapped) in swapped_beneath {
        let Some(default) = default_of(tree, parent).filter(|_| swapped > 1) else {
            continue;
        };
        let parent = &tree.nodes[parent].name;
        let table = &tree.nodes[default].name;
        let purpose = format!("set {} aside, so that it is read once", table.plainly());
        before.push(Step::new(purpose, Detach { parent, table }, Effect::Define));
        let attach = Attach {
            parent,
            table,
            bound: &Bound::Default,
        };
        let purpose = format!("attach {} again", table.plainly());
        after.push(Step::new(purpose, attach, Effect::Define));
    }
    (before, after)
}
