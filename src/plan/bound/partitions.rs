//! Locks the partitions of bound rows, without asking first which they are.

use super::parameters::OIDS;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::routing::{self, Route};
use crate::plan::rules::Deletes;
use crate::plan::sharing;
use crate::sql::Expr;
use crate::table::PartitionTree;

#[derive(askama::Template)]
#[template(path = "bound/routed_oids.sql")]
struct RoutedOids {
    /// Those of the tree's nodes.
    oids: &'static str,
    routes: Expr,
}

/// Whether the mode's statements are made from the routes, so that the write must wait for them.
pub(crate) fn needs_routes(write: &LogicalWrite<'_>) -> bool {
    write.rules.deletes == Deletes::Groups && write.key.is_empty()
}

/// The first parameter: the oids of the rows' partitions if the client knows their `routes`, and
/// else those of the whole tree, for the server to choose from.
pub(crate) fn oids(tree: &PartitionTree, routes: Option<&[Route]>) -> Vec<u32> {
    let Some(routes) = routes else {
        return tree.oids();
    };
    let leaves = routes.iter().flat_map(|route| &route.nodes);
    let mut oids: Vec<u32> = leaves.map(|leaf| tree.nodes[*leaf].oid).collect();
    oids.sort_unstable();
    oids.dedup();
    oids
}

pub(crate) fn lock(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    rows: &Expr,
    knows_routes: bool,
) -> Program<'static, ()> {
    if !write.rules.stores_rows {
        return Program::nothing();
    }
    if knows_routes {
        return sharing::lock_oids(locked, &Expr::word(OIDS));
    }
    let oids = RoutedOids {
        oids: OIDS,
        routes: routing::subquery(write, &locked.table, rows),
    };
    sharing::lock_oids(locked, &Expr::trusted(oids.to_string()))
}
