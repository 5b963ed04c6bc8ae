//! Asks which partitions can be swapped.

use std::collections::BTreeMap;

use super::load_table;
use crate::plan::failure::Failure;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::step::{Effect, InPlan, Step};
use crate::sql::{self, Expr, PlanScope, PredicateCoverage, Pruned, SwapBlockers};
use crate::table::Table;

/// The leaves that cannot be swapped, by their position in the tree.
pub(crate) type Unswappable = BTreeMap<usize, Reason>;

/// Asks which of these leaves have something that a rebuilt one would lose.
pub(crate) fn blockers<'a>(table: &'a Table, leaves: &[usize]) -> Program<'a, Unswappable> {
    if leaves.is_empty() {
        return Program::ready(Unswappable::new());
    }
    let leaves = &oids(table, leaves);
    let purpose = "see which partitions can be rebuilt as they are";
    unswappable(
        table,
        Step::new(purpose, SwapBlockers { leaves }, Effect::Probe),
    )
}

/// Falls back if one of these leaves has gained such a thing. Only under the commit gate does the
/// answer hold: a grant or a view can be made under any weaker lock.
pub(super) fn still_swappable<'a>(table: &'a Table, leaves: &[usize]) -> Program<'a, ()> {
    let leaves = &oids(table, leaves);
    let purpose = "see that the partitions can still be rebuilt as they are";
    let step = Step::new(purpose, SwapBlockers { leaves }, Effect::Inspect);
    unswappable(table, step).and_then(|mut found| match found.pop_first() {
        Some((_, reason)) => Err(Failure::FallBack(reason)),
        None => Ok(()),
    })
}

/// Asks which of these leaves the predicate prunes, so that they need be neither read nor locked.
/// The planner locks just the partitions that it keeps.
pub(crate) fn pruned<'a>(
    write: &LogicalWrite<'_>,
    table: &'a Table,
    leaves: &[usize],
) -> Program<'a, Unswappable> {
    let Some(scope) = write.scope.as_ref().filter(|_| !leaves.is_empty()) else {
        return Program::ready(Unswappable::new());
    };
    let plan_scope = scope_probe(write, "have the predicate prune the partitions", |added| {
        let sql = PlanScope {
            rows: &with_columns((&table.name).into(), added),
            alias: &table.name.name,
            scope,
        };
        sql.to_string()
    });
    let leaves = &oids(table, leaves);
    let step = Step::new("see which it has pruned", Pruned { leaves }, Effect::Probe);
    Program::query(plan_scope, (), |_| Ok(())).then(unswappable(table, step))
}

/// Asks which of these leaves hold a row that the predicate spares.
pub(crate) fn predicate_coverage<'a>(
    write: &LogicalWrite<'_>,
    table: &'a Table,
    leaves: &[usize],
) -> Program<'a, Unswappable> {
    let Some(scope) = write.scope.as_ref().filter(|_| !leaves.is_empty()) else {
        return Program::ready(Unswappable::new());
    };
    let query = |added: &[Expr]| {
        let nodes = leaves.iter().map(|leaf| &table.tree.nodes[*leaf]);
        let leaves: Vec<(u32, Expr)> = nodes
            .map(|node| {
                let rows = load_table::sample_rows(table, scope, &node.name);
                (node.oid, with_columns(rows, added))
            })
            .collect();
        let sql = PredicateCoverage {
            leaves: &leaves,
            alias: &table.name.name,
            scope,
        };
        sql.to_string()
    };
    let purpose = "see which partitions the predicate covers";
    unswappable(table, scope_probe(write, purpose, query))
}

/// The predicate may read a column that a plan has not added, so `query` is given those columns.
fn scope_probe(write: &LogicalWrite<'_>, purpose: &str, query: impl Fn(&[Expr]) -> String) -> Step {
    let added: Vec<Expr> = write
        .added_columns()
        .map(|column| column.default().named(&column.name))
        .collect();
    Step::new(purpose, query(&[]), Effect::Probe).in_plan(InPlan::RunsInstead(query(&added)))
}

fn oids(table: &Table, leaves: &[usize]) -> Vec<u32> {
    let oid = |leaf: &usize| table.tree.nodes[*leaf].oid;
    leaves.iter().map(oid).collect()
}

fn with_columns(rows: Expr, added: &[Expr]) -> Expr {
    if added.is_empty() {
        return rows;
    }
    let columns = [&[Expr::word("*")], added].concat();
    sql::subquery(&columns, Some(&rows.named("old")), None)
}

/// A step that returns oids, each with a reason or NULL.
fn unswappable(table: &Table, step: Step) -> Program<'_, Unswappable> {
    Program::query(step, Unswappable::new(), |rows| {
        let mut found = Unswappable::new();
        for row in rows {
            let reason = row.get::<Option<&str>>(1)?.map(Reason::new);
            found.extend(table.tree.find(row.get(0)?).zip(reason));
        }
        Ok(found)
    })
}
