//! Replaces whole partitions by exchanging them for side tables, which leaves no dead rows.

use super::aside::{self, Side};
use super::draft::Draft;
use super::locks;
use super::step::{Effect, Fact, Step};
use crate::error::Result;
use crate::request::load::Strategy;
use crate::request::mode::Kind;
use crate::sql::{Bound, Census, Cut, Do, Equip, Exchange, Expr, LockTables, Obstacles};
use crate::syntax::name::{Literal, TableName};
use crate::table::Column;

/// Whether the load asks for it, and there is anything to replace.
pub(super) fn asked(draft: &Draft<'_>) -> bool {
    let intent = draft.intent;
    intent.load.strategy == Strategy::Swap
        && intent.context.goal.writes()
        && !intent.fit.creates
        && !intent.reloads()
}

/// Why no partition at all can be exchanged.
fn obstacle(draft: &Draft<'_>) -> Option<String> {
    let (intent, table) = (draft.intent, &draft.table);
    let absent = |column: &Column| !intent.stores(&column.name) && !column.traits.generated;
    let placing = table.partition_columns();
    let by_partition = intent.key.target.len() == placing.len()
        && intent.key_fixes_partition(table, true)
        && table
            .tree
            .rules
            .iter()
            .all(|rule| rule.growth == crate::table::Growth::List);
    let faults = [
        (
            intent.context.goal.rehearses(),
            "a plan or a script shows the default strategy",
        ),
        (table.columns.iter().any(absent), "the input lacks a column"),
        (
            matches!(intent.load.mode.kind, Kind::RecreatePartition)
                && !intent.key.target.is_empty()
                && !by_partition,
            "--key does not name whole partitions",
        ),
        (draft.caution.careful, "a side table could not be loaded"),
    ];
    let own = faults
        .into_iter()
        .find_map(|(found, why)| found.then_some(why));
    own.or(aside::obstacle(intent))
        .map(str::to_owned)
        .or(draft.found.watcher.clone().flatten())
}

/// Starts from each partition that stands for a single value or range.
pub(super) fn candidates(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    if !asked(draft) || obstacle(draft).is_some() {
        return Ok(Vec::new());
    }
    let tree = &draft.table.tree;
    let single = |bound: &Bound| {
        matches!(bound, Bound::Range(..))
            || matches!(bound, Bound::List(values) if values.len() == 1)
    };
    let leaves = (0..tree.nodes.len()).filter(|node| tree.nodes[*node].key.is_none());
    draft.found.swappable = leaves
        .filter(|leaf| tree.path(*leaf).iter().all(|(_, node)| single(&node.bound)))
        .collect();
    let leaves: Vec<u32> = draft
        .found
        .swappable
        .iter()
        .map(|leaf| tree.nodes[*leaf].oid)
        .collect();
    Ok(vec![Step::new(
        "see which partitions can be rebuilt as they are",
        Obstacles { leaves: &leaves },
        Effect::Learn(Fact::Unswappable),
    )])
}

pub(super) fn wholly_replaced(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let nodes = draft
        .found
        .swappable
        .iter()
        .map(|leaf| &draft.table.tree.nodes[*leaf]);
    let leaves: Vec<(u32, Expr)> = nodes
        .map(|node| (node.oid, aside::witnesses(draft, &node.name)))
        .collect();
    let cut = |scope| Cut {
        leaves: &leaves,
        alias: &draft.table.name.name,
        scope,
    };
    let step = |scope| {
        Step::new(
            "see which partitions the predicate covers",
            cut(scope),
            Effect::Learn(Fact::Unswappable),
        )
    };
    Ok(draft
        .intent
        .scope
        .iter()
        .filter(|_| !leaves.is_empty())
        .map(step)
        .collect())
}

/// Each side table with the partition that it replaces.
pub(super) fn pairs<'d>(draft: &'d Draft<'_>) -> impl Iterator<Item = (&'d Side, &'d TableName)> {
    draft.aside.iter().filter_map(|side| {
        Some((
            side,
            &draft.table.tree.nodes[side.destination.replaces()?].name,
        ))
    })
}

fn block(purpose: String, body: impl ToString) -> Step {
    Step::new(
        purpose,
        Do {
            body: Literal(&body.to_string()),
        },
        Effect::Define,
    )
}

/// All that can be done while readers still read the old partitions.
pub(super) fn prepare(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    if asked(draft) {
        let tree = &draft.table.tree;
        let mut kept = draft
            .found
            .arrivals
            .iter()
            .flatten()
            .flat_map(|route| &route.stops)
            .filter(|leaf| !draft.is_new(**leaf));
        let reason = |leaf: &usize| {
            let why = draft
                .found
                .unswappable
                .get(leaf)
                .map_or("it can hold other values too", String::as_str);
            (tree.nodes[*leaf].name.plainly(), why.to_owned())
        };
        let fallback = obstacle(draft)
            .map(|why| (draft.table.name.plainly(), why))
            .or_else(|| kept.next().map(reason));
        let warning = |(table, why)| {
            format!("{table} was not swapped, but replaced row by row, because {why}")
        };
        draft.done.warnings.extend(fallback.map(warning));
    }
    let (mut steps, everything) = (Vec::new(), Expr::word("true"));
    for (side, leaf) in pairs(draft) {
        let (old, new) = (
            &Expr::literal(&leaf.to_string()),
            &Expr::literal(&side.table.to_string()),
        );
        let lock = LockTables {
            tables: std::slice::from_ref(leaf),
            only: true,
            readers: false,
        };
        let census = Census {
            leaf,
            alias: &draft.table.name.name,
            scope: draft.intent.scope.as_ref().unwrap_or(&everything),
        };
        steps.extend([
            Step::new(
                "keep every other writer out of the partition",
                lock,
                Effect::LockTable { readers: false },
            ),
            Step::new(
                "count the rows to replace",
                census,
                Effect::Review(Fact::Replaced),
            ),
            block(
                format!("index and equip the new {}", leaf.plainly()),
                Equip {
                    leaf: old,
                    side: new,
                },
            ),
        ]);
    }
    Ok(steps)
}

/// Dropping a partition locks out the readers of its table, so that lock is first taken in short tries.
pub(super) fn gate(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let tree = &draft.table.tree;
    let paths = draft
        .aside
        .iter()
        .filter_map(|side| side.destination.replaces())
        .flat_map(|leaf| tree.path(leaf));
    let mut below: Vec<_> = paths.map(|(_, node)| (node.depth, &node.name)).collect();
    below.sort();
    below.dedup();
    let tables: Vec<TableName> = [&draft.table.name]
        .into_iter()
        .chain(below.iter().map(|(_, name)| *name))
        .cloned()
        .collect();
    Ok((!below.is_empty() && !draft.intent.load.dry_run)
        .then(|| locks::gate(tables))
        .into_iter()
        .collect())
}

pub(super) fn exchange(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let exchange = |(side, leaf): (&Side, &TableName)| {
        let (old, new) = (
            &Expr::literal(&leaf.to_string()),
            &Expr::literal(&side.table.to_string()),
        );
        block(
            format!("exchange partition {}", leaf.plainly()),
            Exchange {
                leaf: old,
                side: new,
            },
        )
    };
    Ok(pairs(draft)
        .filter(|_| !draft.intent.load.dry_run)
        .map(exchange)
        .collect())
}
