//! Finds the partitions that the input can have matches in, before the rows are classified.

use super::merge_form::MergeForm;
use super::operands::Operands;
use super::{on_conflict, prune};
use crate::plan::program::Program;
use crate::plan::routing::{self, Route};
use crate::plan::rules::{IndexRule, KeyRule};
use crate::request::mode::Case;
use crate::sql::Expr;
use crate::table::{Key, KeyPart};

/// The condition for [`Operands::matchable`]. It costs a query only where it can spare partitions,
/// and never for bound rows, whose `routes` the client may know.
pub(crate) fn find<'a>(
    operands: Operands<'a>,
    routes: Option<&[Route]>,
) -> Program<'a, Option<Expr>> {
    if !joins_only_matches(operands) || !key_narrows_partitions(operands) {
        return Program::ready(None);
    }
    let table = operands.table();
    let on_routes = move |routes: &[Route]| prune::matching_routes(operands.write, table, routes);
    if operands.staged.bound.is_some() {
        return Program::ready(routes.and_then(on_routes));
    }
    routing::of_staged(operands.write, table, &operands.staged.rows()).map(move |routes| {
        // With this many routes, the query may have stopped short.
        let new = operands.write.load.target.max_new_partitions;
        let cut_off = table.tree.nodes.len().saturating_add(new);
        let routes = routes.filter(|routes| routes.len() < cut_off)?;
        on_routes(&routes)
    })
}

/// Whether the rows are classified or deleted by a join that needs no row of the table but their
/// matches.
fn joins_only_matches(operands: Operands<'_>) -> bool {
    let write = operands.write;
    if !write.rules.stores_rows {
        return !write.is_distributed();
    }
    let is_merge = match write.rules.key {
        KeyRule::Matches(IndexRule::Arbiter) => !on_conflict::is_possible(write),
        _ => write.rules.matches_rows(),
    };
    is_merge
        && !write.is_distributed()
        && MergeForm::of(operands) != MergeForm::Direct
        && (!write.has_case(Case::NotMatchedBySource) || prune::to_missing_clauses(write).is_some())
}

fn key_narrows_partitions(operands: Operands<'_>) -> bool {
    let write = operands.write;
    let keys = &operands.table().tree.keys;
    // Some rows may never be stored, so routing them must evaluate no expression and no default.
    let is_given = |part: &KeyPart| part.column.as_ref().is_some_and(|name| write.stores(name));
    let is_matched = |key: &Key| prune::matched_columns(write, key).is_some();
    let has_old_rows = !write.creates() && !write.reloads;
    has_old_rows
        && !write.context.is_script
        && write.on.is_none()
        && keys.iter().all(|key| key.parts.iter().all(is_given))
        && keys.iter().any(is_matched)
}
