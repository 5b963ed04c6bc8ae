//! Asks the server which partitions the rows belong in, and where one is missing.
//!
//! The server does the comparing, because only it knows what is equal in a type or a collation.

use super::draft::{Draft, Route};
use super::step::{Effect, Fact, Step};
use crate::error::Result;
use crate::sql::{Bound, Expr, Survey};
use crate::syntax::name::Ident;
use crate::table::{PartitionStrategy, PartitionTree};

pub(super) fn first(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    if !draft.table.tree.is_partitioned() {
        draft.found.routes = Some(vec![Route {
            stops: vec![0],
            values: Vec::new(),
        }]);
        return Ok(Vec::new());
    }
    if let Some(values) = draft
        .found
        .staged_values
        .take()
        .filter(|_| draft.found.arriving.is_none())
    {
        let route = |values: Vec<_>| Route {
            stops: vec![draft.table.tree.descend(&values)],
            values,
        };
        draft.found.routes = Some(values.into_iter().map(route).collect());
        return Ok(Vec::new());
    }
    Ok(vec![survey(draft)])
}

pub(super) fn again(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    Ok(draft
        .found
        .rerouting
        .then(|| survey(draft))
        .into_iter()
        .collect())
}

/// Whether a sequence will decide the value of `key`, so that it cannot be known beforehand.
pub(super) fn is_unknowable(draft: &Draft<'_>, key: usize) -> bool {
    let key = &draft.table.tree.keys[key];
    let drawn = |column| {
        key.reads(column) && column.traits.sequence.is_some() && !draft.intent.stores(&column.name)
    };
    key.strategy != PartitionStrategy::Hash && draft.table.columns.iter().any(drawn)
}

fn survey(draft: &Draft<'_>) -> Step {
    let tree = &draft.table.tree;
    let (mut selected, mut groups, mut values, mut results, mut aliases) =
        (vec![], vec![], vec![], vec![], vec![]);
    for (at, key) in tree.keys.iter().enumerate() {
        if key.strategy == PartitionStrategy::Hash || is_unknowable(draft, at) {
            aliases.push(None);
            values.push(Expr::word("NULL"));
            continue;
        }
        let alias = |part| Expr::from(&Ident::new(format!("key{}_{part}", at + 1)));
        let names: Vec<Expr> = (1..=key.parts.len()).map(alias).collect();
        let (intervals, regular) = tree.intervals(at);
        let buckets = |of: &Expr| {
            key.axis()
                .into_iter()
                .flat_map(|axis| intervals.iter().map(move |interval| (axis, interval)))
                .map(|(axis, interval)| interval.bucket(axis, of))
                .collect::<Vec<_>>()
        };
        if regular {
            // Every value of a bucket goes the same way, so one stands for them all.
            selected.push(Expr::call("min", key.sql()).named(&names[0]));
            groups.extend(buckets(&key.parts[0].sql));
        } else {
            selected.extend(
                key.parts
                    .iter()
                    .zip(&names)
                    .map(|(part, name)| part.sql.named(name)),
            );
            groups.extend(key.sql());
        }
        let least_text = Expr::call("min", [names[0].cast("text")]);
        if key.strategy == PartitionStrategy::List {
            // 1.0 and 1.00 share a partition, so they must come back in one spelling.
            values.push(least_text.over(&names[0]));
            results.push(names[0].clone());
        } else {
            values.push(key.axis().map_or(least_text, |_| {
                Expr::call("min", names.clone()).cast("text")
            }));
            results.extend(buckets(&names[0]));
        }
        aliases.push(Some(names));
    }
    let route = &route(tree, &aliases, 0);
    let rows = &draft.found.arriving.clone().unwrap_or_else(|| {
        super::stored::inserted(
            draft.intent,
            &Expr::array(tree.keys.iter().flat_map(|key| key.sql())).to_string(),
        )
    });
    let limit = limit(draft);
    let sql = Survey {
        route,
        values: &values,
        keys: &selected,
        rows,
        groups: &groups,
        results: &results,
        limit,
    };
    Step::new(
        "find the rows' partitions",
        sql,
        Effect::Learn(Fact::Routes),
    )
}

/// An array of the nodes where a row's way down from `node` ends.
fn route(tree: &PartitionTree, keys: &[Option<Vec<Expr>>], node: usize) -> Expr {
    let here = || Expr::array([Expr::number(node as u64)]);
    let Some(key) = tree.nodes[node].key else {
        return here();
    };
    let children = &tree.nodes[node].children;
    let Some(values) = &keys[key] else {
        let (leaves, inner): (Vec<usize>, _) = children
            .iter()
            .partition(|child| tree.nodes[**child].key.is_none());
        let unfinished = (children.is_empty()
            || !tree.missing_hashes(node, tree.nodes.len()).is_empty())
        .then_some(node);
        let stops = Expr::array(
            leaves
                .into_iter()
                .chain(unfinished)
                .map(|stop| Expr::number(stop as u64)),
        );
        let below = inner.into_iter().map(|child| route(tree, keys, child));
        return Expr::concatenated([stops.cast("int4[]")].into_iter().chain(below));
    };
    let (default, bounded): (Vec<usize>, _) = children
        .iter()
        .partition(|child| tree.nodes[**child].bound == Bound::Default);
    let branches = bounded.into_iter().map(|child| {
        (
            tree.keys[key].inside(&tree.nodes[child].bound, values),
            route(tree, keys, child),
        )
    });
    Expr::case(
        branches,
        default
            .first()
            .map_or_else(here, |child| route(tree, keys, *child)),
    )
}

/// Where each result is a partition of its own, more results than this mean that the cap is passed.
fn limit(draft: &Draft<'_>) -> Option<usize> {
    let tree = &draft.table.tree;
    let single = tree.nodes[1..].iter().all(|node| {
        let one_value = matches!(&node.bound, Bound::List(values) if values.len() == 1);
        one_value && (node.key.is_some() || node.depth == tree.keys.len())
    });
    let lists = tree.rules.len() == tree.keys.len()
        && tree
            .keys
            .iter()
            .all(|key| key.strategy == PartitionStrategy::List);
    let most = tree
        .nodes
        .len()
        .saturating_add(draft.intent.load.target.max_new_partitions);
    (single && lists).then_some(most.min(i32::MAX as usize))
}
