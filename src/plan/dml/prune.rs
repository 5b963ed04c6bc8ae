//! Lets Postgres skip the partitions that a join cannot match. It prunes on constants, never on a
//! join.

use super::operands::Dml;
use crate::plan::key::MatchKey;
use crate::sql::{Bound, Datum, Expr};
use crate::table::{Key, PartitionStrategy, PartitionTree};

/// Past this many, the terms cost more than the partitions that they save.
const MOST_TERMS: usize = 64;

/// True for every row of `target` that shares its key with a staged row, if the routes say that
/// much.
pub(super) fn to_routes(dml: Dml<'_>) -> Option<Expr> {
    let write = dml.operands.write;
    let tree = &dml.operands.table().tree;
    // A script may run on other rows than were routed.
    if !tree.is_partitioned() || write.context.is_script {
        return None;
    }
    let mut terms = Vec::new();
    for route in dml.routes? {
        terms.extend(
            route
                .nodes
                .iter()
                .map(|leaf| term(&write.key, tree, *leaf, &route.values)),
        );
    }
    terms.sort();
    terms.dedup();
    (terms.len() <= MOST_TERMS && !terms.contains(&Expr::word("true"))).then(|| Expr::any(terms))
}

/// The bounds on the way to `leaf`, for as many levels as the match key decides.
fn term(
    match_key: &MatchKey,
    tree: &PartitionTree,
    leaf: usize,
    values: &[Option<String>],
) -> Expr {
    let mut bounds = Vec::new();
    for (at, child) in tree.path(leaf) {
        let key = &tree.keys[at];
        let Some(columns) = matched_columns(match_key, key) else {
            break;
        };
        bounds.push(match key.strategy {
            PartitionStrategy::List => key.inside(
                &Bound::List(vec![Datum::of(values[at].as_deref())]),
                &columns,
            ),
            _ => key.inside(&child.bound, &columns),
        });
    }
    Expr::all(bounds)
}

/// The columns of a partition key in `target`, if they are all in the match key.
fn matched_columns(match_key: &MatchKey, key: &Key) -> Option<Vec<Expr>> {
    let columns = key.parts.iter().map(|part| {
        part.column
            .as_ref()
            .filter(|column| match_key.matches_itself(column))
    });
    columns
        .map(|column| Some(Expr::field("target", column?)))
        .collect()
}
