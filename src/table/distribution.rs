//! How Citus spreads a table over its nodes, and what that does to a row's `tableoid`.

use serde::Deserialize;

use super::{PartitionStrategy, Table};
use crate::sql::{Bound, Expr};
use crate::syntax::name::Ident;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Distribution {
    /// `None` for a table of one shard: a reference table, or a local one.
    pub column: Option<Ident>,
    /// Whether its shard stays on the coordinator. Citus takes over a local table that has a
    /// foreign key to a reference table.
    pub local: bool,
    /// False for the other kinds of table that Citus manages.
    pub supported: bool,
    /// Whether a shard has several copies.
    pub replicated: bool,
    /// Whether it has a foreign key, or one refers to it.
    pub foreign_keys: bool,
    /// `None` for a new table, which gets the default number.
    pub shards: Option<u32>,
}

impl Table {
    /// The oid of a row's partition, worked out from its columns, if Citus has the rows. Their
    /// `tableoid` is a shard's.
    pub fn home(&self) -> Option<Expr> {
        self.traits.distribution.as_ref()?;
        let tree = &self.tree;
        let oid = |oid: u32| Expr::number(oid).cast("oid");
        let Some(key) = tree.nodes[0].key.map(|key| &tree.keys[key]) else {
            return Some(oid(tree.nodes[0].oid));
        };
        // Citus has one level of partitions, and a report does not tell those of a hash apart.
        let (rest, bounded): (Vec<_>, Vec<_>) = tree.children(0).partition(|child| {
            child.bound == Bound::Default || key.strategy == PartitionStrategy::Hash
        });
        let branches = bounded
            .iter()
            .map(|child| (key.inside(&child.bound, &key.sql()), oid(child.oid)));
        Some(Expr::case(
            branches,
            oid(rest.first().map_or(0, |child| child.oid)),
        ))
    }

    /// True for the rows of this partition.
    pub fn lies_in(&self, leaf: usize) -> Expr {
        let node = &self.tree.nodes[leaf];
        match self.home() {
            Some(home) => home.op("=", Expr::number(node.oid)),
            None => Expr::word("tableoid")
                .op("=", Expr::literal(&node.name.to_string()).cast("regclass")),
        }
    }
}
