//! Asks the server which partitions the rows belong in, and where one is missing.
//!
//! The server does the comparing, because only it knows what is equal in a type or a collation.

use super::logical::LogicalWrite;
use super::program::Program;
use super::step::{Effect, Step};
use super::stored;
use crate::driver::Row;
use crate::error::Result;
use crate::sql::{Bound, Expr, RouteRows};
use crate::syntax::name::Ident;
use crate::table::{Column, Key, PartitionStrategy, PartitionTree, Table};

/// Where the rows with some partition values go.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Route {
    /// Positions in the tree: leaves, or nodes that lack the child for these rows. Several where a
    /// hash decides.
    pub nodes: Vec<usize>,
    /// For each of the tree's keys, the rows' value or one of their values.
    pub values: Vec<Option<String>>,
}

impl Route {
    /// For values that the client has read from a row.
    pub fn of_values(tree: &PartitionTree, values: Vec<Option<String>>) -> Self {
        Self {
            nodes: tree.ends_for(&values),
            values,
        }
    }

    pub fn lacks_partition(&self, tree: &PartitionTree) -> bool {
        self.nodes
            .iter()
            .any(|node| tree.nodes[*node].key.is_some())
    }

    fn read(row: &Row) -> Result<Self> {
        let nodes: Vec<i32> = row.get(0)?;
        Ok(Self {
            nodes: nodes.into_iter().map(|node| node as usize).collect(),
            values: row.get(1)?,
        })
    }
}

/// Whether a sequence will decide the value of `key`, so that it cannot be known beforehand.
pub(super) fn is_unknowable(write: &LogicalWrite<'_>, table: &Table, key: &Key) -> bool {
    let is_drawn = |column: &Column| {
        key.reads(column) && column.draws_from_sequence() && !write.stores(&column.name)
    };
    key.strategy != PartitionStrategy::Hash && table.columns.iter().any(is_drawn)
}

/// The routes of the staged rows. They are `None` if there is no server to ask.
pub(crate) fn of_staged(
    write: &LogicalWrite<'_>,
    table: &Table,
    rows: &Expr,
) -> Program<'static, Option<Vec<Route>>> {
    of_rows(write, table, &as_stored(write, table, rows))
}

/// The same for any relation that has the partition columns.
pub(crate) fn of_rows(
    write: &LogicalWrite<'_>,
    table: &Table,
    rows: &Expr,
) -> Program<'static, Option<Vec<Route>>> {
    let tree = &table.tree;
    if !tree.is_partitioned() {
        return Program::ready(Some(vec![Route {
            nodes: vec![0],
            values: Vec::new(),
        }]));
    }
    let step = Step::new(
        "find the rows' partitions",
        query(write, table, rows),
        Effect::Probe,
    );
    Program::query(step, None, |rows| {
        Ok(Some(rows.iter().map(Route::read).collect::<Result<_>>()?))
    })
}

/// The query for the routes of input `rows`, to be part of another statement. Its first column is
/// an array of positions in the tree.
pub(super) fn subquery(write: &LogicalWrite<'_>, table: &Table, rows: &Expr) -> Expr {
    Expr::trusted(query(write, table, &as_stored(write, table, rows))).parenthesized()
}

fn as_stored(write: &LogicalWrite<'_>, table: &Table, rows: &Expr) -> Expr {
    let keys = Expr::array(table.tree.keys.iter().flat_map(Key::sql));
    stored::inserted(write, rows, &keys)
}

fn query(write: &LogicalWrite<'_>, table: &Table, rows: &Expr) -> String {
    let tree = &table.tree;
    let mut keys = Vec::new();
    for (at, key) in tree.keys.iter().enumerate() {
        let is_open = key.strategy == PartitionStrategy::Hash || is_unknowable(write, table, key);
        keys.push(if is_open {
            KeyQuery::open()
        } else {
            KeyQuery::new(tree, at)
        });
    }
    let each = |part: fn(&KeyQuery) -> &[Expr]| -> Vec<Expr> {
        keys.iter().flat_map(part).cloned().collect()
    };
    let sql = RouteRows {
        route: &descent(tree, &keys, 0),
        values: &each(|key| std::slice::from_ref(&key.value)),
        keys: &each(|key| &key.selected),
        rows,
        groups: &each(|key| &key.row_groups),
        results: &each(|key| &key.result_groups),
        limit: limit(tree, write.load.target.max_new_partitions),
    };
    sql.to_string()
}

/// One partition key's part in the query. An inner query finds the distinct keys, and an outer one
/// their routes.
struct KeyQuery {
    /// What the inner query selects, and groups the rows by.
    selected: Vec<Expr>,
    row_groups: Vec<Expr>,
    /// The names that the outer query knows the key's parts by. There are none if any child may get
    /// the rows.
    names: Vec<Expr>,
    /// The route's value for the key, and what else the outer query groups by.
    value: Expr,
    result_groups: Vec<Expr>,
}

impl KeyQuery {
    fn open() -> Self {
        Self {
            selected: Vec::new(),
            row_groups: Vec::new(),
            names: Vec::new(),
            value: Expr::word("NULL"),
            result_groups: Vec::new(),
        }
    }

    fn new(tree: &PartitionTree, at: usize) -> Self {
        let key = &tree.keys[at];
        let name = |part| Expr::from(&Ident::new(format!("key{}_{part}", at + 1)));
        let names: Vec<Expr> = (1..=key.parts.len()).map(name).collect();
        let (intervals, is_regular) = tree.intervals(at);
        let buckets = |value: &Expr| match key.axis() {
            Some(axis) => intervals
                .iter()
                .map(|interval| interval.bucket(axis, value))
                .collect(),
            None => Vec::new(),
        };

        let (selected, row_groups) = if is_regular {
            // Every value of a bucket goes the same way, so one stands for them all.
            (
                vec![Expr::call("min", key.sql()).named(&names[0])],
                buckets(&key.parts[0].sql),
            )
        } else {
            let parts = key.parts.iter().zip(&names);
            (
                parts.map(|(part, name)| part.sql.named(name)).collect(),
                key.sql(),
            )
        };
        let least_text = Expr::call("min", [names[0].cast("text")]);
        let (value, result_groups) = if key.strategy == PartitionStrategy::List {
            // 1.0 and 1.00 share a partition, so they must come back in one spelling.
            (least_text.over(&names[0]), vec![names[0].clone()])
        } else if key.axis().is_some() {
            (
                Expr::call("min", names.clone()).cast("text"),
                buckets(&names[0]),
            )
        } else {
            (least_text, Vec::new())
        };
        Self {
            selected,
            row_groups,
            names,
            value,
            result_groups,
        }
    }
}

/// An array of the nodes where a row's way down from `node` ends.
fn descent(tree: &PartitionTree, keys: &[KeyQuery], node: usize) -> Expr {
    let here = || Expr::array([Expr::number(node as u64)]);
    let Some(key) = tree.nodes[node].key else {
        return here();
    };
    let children = &tree.nodes[node].children;
    let names = &keys[key].names;
    if names.is_empty() {
        let (mut ends, inner): (Vec<usize>, Vec<usize>) = children
            .iter()
            .partition(|child| tree.nodes[**child].key.is_none());
        if children.is_empty() || !tree.missing_hashes(node, tree.nodes.len()).is_empty() {
            ends.push(node);
        }
        let ends = Expr::array(ends.into_iter().map(|end| Expr::number(end as u64))).cast("int4[]");
        let below = inner.into_iter().map(|child| descent(tree, keys, child));
        return Expr::concatenated([ends].into_iter().chain(below));
    }
    let (default, bounded): (Vec<usize>, Vec<usize>) = children
        .iter()
        .partition(|child| tree.nodes[**child].bound == Bound::Default);
    let branch = |child: usize| {
        (
            tree.keys[key].inside(&tree.nodes[child].bound, names),
            descent(tree, keys, child),
        )
    };
    let otherwise = default
        .first()
        .map_or_else(here, |child| descent(tree, keys, *child));
    Expr::case(bounded.into_iter().map(branch), otherwise)
}

/// Where each result is a partition of its own, more results than this mean that the cap on new
/// ones is passed.
fn limit(tree: &PartitionTree, max_new_partitions: usize) -> Option<usize> {
    let has_one_value_each = tree.nodes[1..].iter().all(|node| {
        let has_one_value = matches!(&node.bound, Bound::List(values) if values.len() == 1);
        has_one_value && (node.key.is_some() || node.depth == tree.keys.len())
    });
    let has_only_lists = tree.rules.len() == tree.keys.len()
        && tree
            .keys
            .iter()
            .all(|key| key.strategy == PartitionStrategy::List);
    let most = tree.nodes.len().saturating_add(max_new_partitions);
    (has_one_value_each && has_only_lists).then_some(most.min(i32::MAX as usize))
}
