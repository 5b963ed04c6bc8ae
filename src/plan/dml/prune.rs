//! Keeps a statement to the partitions and the rows that it can have to do with. Postgres prunes on
//! constants, never on a join, and it locks every partition that it has not pruned.

use super::cover::{Place, cover};
use super::operands::Dml;
use crate::plan::logical::LogicalWrite;
use crate::plan::routing::Route;
use crate::plan::tally::Entry;
use crate::request::mode::{Action, Case};
use crate::sql::Expr;
use crate::syntax::{lexer, simple};
use crate::table::{Key, PartitionStrategy, PartitionTree, Table};

/// True for every row of `target` that shares its key with a staged row, if the routes say that
/// much.
pub(super) fn to_routes(dml: Dml<'_>) -> Option<Expr> {
    matching_routes(dml.operands.write, dml.operands.table(), dml.routes?)
}

/// The same for `routes` that may lack their partitions.
pub(crate) fn matching_routes(
    write: &LogicalWrite<'_>,
    table: &Table,
    routes: &[Route],
) -> Option<Expr> {
    let tree = &table.tree;
    // A script may run on other rows than were routed.
    if !tree.is_partitioned() || write.context.is_script {
        return None;
    }
    let columns = |key: &Key| matched_columns(write, key);
    let is_matched = |at: usize| columns(&tree.keys[at]).is_some();
    // A match would have gone the same way as its row, and found no partition either.
    let can_match = |&(node, _): &Place<'_>| match tree.nodes[node].key {
        Some(key) => !is_matched(key) || !tree.path(node).iter().all(|(at, _)| is_matched(*at)),
        None => true,
    };
    let places = routes
        .iter()
        .flat_map(|route| route.nodes.iter().map(|node| (*node, &route.values[..])));
    narrowing(cover(tree, places.filter(can_match), columns))
}

/// The columns of a LIST or RANGE key in `target`, if they are all in the match key.
pub(super) fn matched_columns(write: &LogicalWrite<'_>, key: &Key) -> Option<Vec<Expr>> {
    if key.strategy == PartitionStrategy::Hash {
        return None;
    }
    let columns = key.parts.iter().map(|part| {
        part.column
            .as_ref()
            .filter(|column| write.key.matches_itself(column))
    });
    columns
        .map(|column| Some(Expr::field("target", column?)))
        .collect()
}

/// True for the rows that a tally has counted. Its column names are unqualified.
pub(super) fn to_tally(tree: &PartitionTree, entries: &[Entry]) -> Option<Expr> {
    let places: Option<Vec<Place<'_>>> = entries
        .iter()
        .map(|entry| Some((tree.find(entry.oid)?, &entry.values[..])))
        .collect();
    narrowing(cover(tree, places?, |key| Some(key.sql())))
}

/// True for no row, with unqualified column names.
pub(super) fn to_nothing(tree: &PartitionTree) -> Expr {
    cover(tree, [], |key| Some(key.sql()))
}

/// The predicate, if a statement that calls the table `target` can test it again, with the same
/// result whatever has been written since.
pub(super) fn to_scope(write: &LogicalWrite<'_>) -> Option<Expr> {
    let scope = write.scope.as_ref()?;
    let sql = scope.to_string();
    let names_table = lexer::mentions(&sql, write.table().name.name.as_str());
    (simple::is_simple(&sql) && !names_table).then(|| scope.clone())
}

/// True for every row of `target` that a BY SOURCE clause may act on, if their conditions rule any
/// out. It is tested on matched rows too, which it must not fail on.
pub(crate) fn to_missing_clauses(write: &LogicalWrite<'_>) -> Option<Expr> {
    let acting = write.clauses.iter().filter(|clause| {
        clause.case == Case::NotMatchedBySource && clause.action != Action::Nothing
    });
    let conditions: Option<Vec<Expr>> = acting.map(|clause| clause.condition.clone()).collect();
    let any = Expr::any(conditions?);
    simple::is_simple(&any.to_string()).then_some(any)
}

fn narrowing(condition: Expr) -> Option<Expr> {
    (condition != Expr::word("true")).then_some(condition)
}
