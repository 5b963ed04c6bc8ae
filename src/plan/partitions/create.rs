//! Makes new partitions.
//!
//! PARTITION OF would lock out readers until the commit. A table that is made by itself and then
//! attached does not.

use std::collections::BTreeSet;

use crate::driver::Row;
use crate::plan::locked::LockedTable;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::sql::{Attach, CreatePartition, Do, Expr, Inherit, Oids, Quality, Rename, ReplicaIndex};
use crate::syntax::name::{Literal, TableName};
use crate::table::Table;

/// Makes these nodes of the tree, empty. Returns each with the oid that it got.
pub(crate) fn empty(table: &Table, nodes: Vec<usize>) -> Program<'static, Vec<(usize, u32)>> {
    if nodes.is_empty() {
        return Program::ready(Vec::new());
    }
    let tree = &table.tree;
    let mut steps = Vec::new();
    for at in &nodes {
        let node = &tree.nodes[*at];
        let create = CreatePartition {
            table: &node.name,
            like: parent_name(table, *at),
            key: node.key.map(|key| tree.keys[key].clause()),
            access_method: node.storage.access_method.as_ref(),
            tablespace: node.storage.tablespace.as_ref(),
        };
        steps.push(define("create", &node.name, create));
        steps.extend(attach(table, *at));
    }
    steps.extend(replica_index(table, &nodes));
    let identify = Step::new(
        "identify the new partitions",
        Oids {
            tables: &names(table, &nodes),
        },
        Effect::Inspect,
    );
    Program::of(steps).then(Program::query(identify, Vec::new(), |rows| {
        let oids: Vec<u32> = Row::only(rows)?.get(0)?;
        Ok(nodes.into_iter().zip(oids).collect())
    }))
}

/// Makes each of these leaves from a table that holds its rows already.
pub(crate) fn from_tables(table: &Table, filled: &[(usize, &TableName)]) -> Vec<Step> {
    let mut steps = Vec::new();
    for (leaf, load_table) in filled {
        let name = &table.tree.nodes[*leaf].name;
        steps.push(define(
            "create",
            name,
            Rename {
                table: load_table,
                name: &name.name,
            },
        ));
        steps.extend(attach(table, *leaf));
    }
    let leaves: Vec<usize> = filled.iter().map(|(leaf, _)| *leaf).collect();
    steps.extend(replica_index(table, &leaves));
    steps
}

/// The tables whose readers could miss a new partition, and so must pass the commit gate.
pub(crate) fn tables_to_gate(locked: &LockedTable) -> BTreeSet<TableName> {
    let table = &locked.table;
    let mut tables = BTreeSet::new();
    for node in &table.tree.nodes[locked.first_added..] {
        // Nobody can be reading a parent that is new itself.
        if let Some(parent) = node.parent.filter(|parent| !locked.is_new(*parent)) {
            tables.insert(table.lock_name().clone());
            tables.insert(table.tree.nodes[parent].name.clone());
        }
    }
    tables
}

/// Attaches a node, and gives it what neither LIKE nor ATTACH does.
fn attach(root: &Table, at: usize) -> Vec<Step> {
    let node = &root.tree.nodes[at];
    let table = &node.name;
    let inherited = &root.traits.inherited;
    let qualities = [
        // Without policies of its own, row security lets nobody read a partition around its table.
        inherited.row_security.then_some(Quality::RowSecurity),
        (inherited.replica_identity == 'f').then_some(Quality::FullReplicaIdentity),
        inherited.owner.clone().map(Quality::Owner),
    ];
    let attach = Attach {
        parent: parent_name(root, at),
        table,
        bound: &node.bound,
    };
    let mut steps = vec![define("attach", table, attach)];
    for quality in qualities.iter().flatten() {
        steps.push(define("set up", table, Inherit { table, quality }));
    }
    steps
}

fn replica_index(table: &Table, nodes: &[usize]) -> Option<Step> {
    if nodes.is_empty() || table.traits.inherited.replica_identity != 'i' {
        return None;
    }
    let body = ReplicaIndex {
        tables: &names(table, nodes),
    }
    .to_string();
    Some(Step::new(
        "give the partitions their replica identity",
        Do {
            body: Literal(&body),
        },
        Effect::Define,
    ))
}

fn define(verb: &str, partition: &TableName, sql: impl std::fmt::Display) -> Step {
    Step::new(
        format!("{verb} partition {}", partition.plainly()),
        sql,
        Effect::Define,
    )
}

fn parent_name(table: &Table, node: usize) -> &TableName {
    let nodes = &table.tree.nodes;
    &nodes[nodes[node].parent.unwrap_or_default()].name
}

fn names(table: &Table, nodes: &[usize]) -> Vec<Expr> {
    let name = |node: &usize| Expr::literal(&table.tree.nodes[*node].name.to_string());
    nodes.iter().map(name).collect()
}
