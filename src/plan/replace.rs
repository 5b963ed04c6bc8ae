//! The deletes of overwrite and recreate-partition.

use super::draft::{Draft, Route};
use super::step::{HazardKind, Step};
use super::{swap, tally};
use crate::error::{Error, Result};
use crate::request::mode::{Action, Kind};
use crate::sql::{Bound, Datum, Delete, DeleteGroups, Expr};
use crate::syntax::name::{Ident, TableName, listed};
use crate::table::{Growth, PartitionStrategy, PartitionTree, Table};

/// The planner tests each partition against every term of an OR, so a long one takes quadratic time.
const TERMS: usize = 32;

/// Whether recreate-partition deletes only from partitions that its rows go to.
pub(super) fn stays_in_arrivals(draft: &Draft<'_>) -> bool {
    draft.intent.key.target.is_empty() || draft.intent.key_fixes_partition(&draft.table, false)
}

/// Which rows go, for a person.
pub(super) fn hazard(draft: &Draft<'_>) -> String {
    let (intent, name) = (draft.intent, draft.table.name.plainly());
    match (
        &intent.load.mode.kind,
        &intent.scope,
        &intent.key.target[..],
    ) {
        (Kind::Overwrite, Some(scope), _) => {
            format!("the rows of {name} where {scope} are replaced")
        }
        (Kind::Overwrite, None, _) => format!("every row of {name} is replaced"),
        (.., []) => format!("the partitions of {name} that the input has rows for are replaced"),
        (.., key) => {
            format!(
                "the rows of {name} that share ({}) with an input row are replaced",
                listed(key)
            )
        }
    }
}

pub(super) fn deletes(draft: &Draft<'_>) -> Result<Vec<Step>> {
    let (intent, table, target) = (draft.intent, &draft.table.name, &Ident::new("target"));
    let step = |sql: String, alias: &Ident, surveyed| {
        tally::step(
            draft,
            "delete the rows to replace",
            &sql,
            alias,
            Action::Delete,
            surveyed,
        )
        .hazard(HazardKind::DeletesRows, hazard(draft))
    };
    if matches!(intent.load.mode.kind, Kind::Overwrite) {
        let delete = Delete {
            table,
            condition: unswapped(draft).as_ref(),
        }
        .to_string();
        return Ok(vec![step(delete, &table.name, false)]);
    }

    let staging = &intent.staging();
    if !intent.key.target.is_empty() {
        let (on, _) = intent
            .key
            .condition(&intent.fit, draft.found.null_keys.as_deref());
        let confined = stays_in_arrivals(draft);
        let condition = confined.then(|| super::prune::to_arrivals(draft)).flatten();
        let delete = DeleteGroups {
            table,
            staging,
            on: &on,
            condition: condition.as_ref(),
        };
        return Ok(vec![step(delete.to_string(), target, confined)]);
    }
    let Some(arrivals) = &draft.found.arrivals else {
        let delete = DeleteGroups {
            table,
            staging,
            on: &same_partition(&draft.table.tree),
            condition: None,
        };
        return Ok(vec![step(delete.to_string(), target, true)]);
    };
    let mut terms: Vec<Expr> = Vec::new();
    for Route { stops, values } in arrivals {
        for leaf in stops.iter().filter(|leaf| !draft.is_new(**leaf)) {
            terms.push(group(&draft.table, *leaf, values)?);
        }
    }
    terms.sort();
    terms.dedup();
    let delete = |terms: &[Expr]| {
        Delete {
            table,
            condition: Some(&Expr::any(terms.to_vec())),
        }
        .to_string()
    };
    Ok(terms
        .chunks(TERMS)
        .map(|terms| step(delete(terms), &table.name, true))
        .collect())
}

/// An overwrite's scope, less the partitions that are exchanged.
fn unswapped(draft: &Draft<'_>) -> Option<Expr> {
    let other = |(_, leaf): (_, &TableName)| {
        Expr::word("tableoid").op("<>", Expr::literal(&leaf.to_string()).cast("regclass"))
    };
    let terms: Vec<Expr> = draft
        .intent
        .scope
        .iter()
        .cloned()
        .chain(swap::pairs(draft).map(other))
        .collect();
    (!terms.is_empty()).then(|| Expr::all(terms))
}

/// The rows that share a partition value or range with those that arrive in `leaf`. A leaf may hold others too.
pub(super) fn group(table: &Table, leaf: usize, values: &[Option<String>]) -> Result<Expr> {
    let (tree, mut terms) = (&table.tree, Vec::new());
    for (at, child) in tree.path(leaf) {
        let (key, value) = (&tree.keys[at], values[at].as_deref());
        let bound = match (key.strategy, &child.bound, value) {
            (PartitionStrategy::Hash, ..) => continue,
            (PartitionStrategy::List, ..) | (_, Bound::Default, None) if key.parts.len() == 1 => {
                Bound::List(vec![Datum::of(value)])
            }
            (_, Bound::Default, _) => {
                let parent = child.parent.unwrap_or_default();
                let range = match (tree.growth(parent), key.axis().zip(value)) {
                    (Growth::Range(interval), Some((axis, value))) => interval.bound(axis, value),
                    _ => None,
                };
                terms.push(table.lies_in(leaf));
                range.ok_or_else(|| {
                    Error::invalid_options(format!(
                        "{} = {} falls in the DEFAULT partition {}, which has no range to replace. Say which rows to \
                         replace with --key, or with --mode overwrite --where",
                        key.label(),
                        value.unwrap_or("NULL"),
                        child.name.plainly()
                    ))
                })?
            }
            (_, bound, _) => bound.clone(),
        };
        terms.push(key.inside(&bound, &key.sql()));
    }
    Ok(Expr::all(terms))
}

/// The same for rows that nobody has seen yet, as a condition on `target` and `source`.
fn same_partition(tree: &PartitionTree) -> Expr {
    Expr::all(tree.rules.iter().filter_map(|rule| {
        let key = &tree.keys[rule.key];
        let column = key.parts[0].column.as_ref()?;
        let (target, source) = (Expr::field("target", column), Expr::field("source", column));
        match (rule.growth, key.axis()) {
            (Growth::List, _) => Some(target.op("IS NOT DISTINCT FROM", source)),
            (Growth::Range(interval), Some(axis)) => Some(
                interval
                    .bucket(axis, &target)
                    .op("=", interval.bucket(axis, &source)),
            ),
            _ => None,
        }
    }))
}
