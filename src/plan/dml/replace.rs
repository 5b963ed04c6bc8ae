//! The DELETEs of the modes that replace rows wholesale.

use std::collections::{BTreeMap, BTreeSet};

use super::counter::{Counter, Reach};
use super::insert::target_alias;
use super::operands::Dml;
use super::prune;
use super::slice::Slice;
use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::failure::{Failure, Remedy};
use crate::plan::hazard::HazardKind;
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::rules::Deletes;
use crate::plan::step::{Effect, Step};
use crate::request::mode::Action;
use crate::sql::{self, Delete, DeleteGroups, Expr};
use crate::syntax::name::{Ident, TableName, listed};
use crate::table::{Growth, PartitionTree};

pub(crate) const PURPOSE: &str = "delete the rows to replace";
/// Postgres tests each partition against every term of an OR, so a long one takes quadratic time.
const MOST_TERMS: usize = 32;

#[derive(askama::Template)]
#[template(path = "check/row_left.sql")]
struct RowLeft<'a> {
    table: &'a TableName,
    alias: &'a Ident,
    condition: Option<&'a Expr>,
}

#[derive(askama::Template)]
#[template(path = "mode/first_of_each_key.sql")]
struct FirstOfEachKey<'a> {
    rows: &'a Expr,
    key: &'a [Ident],
}

/// Which rows go, for a person.
pub(crate) fn hazard(write: &LogicalWrite<'_>) -> String {
    let name = write.table().name.plainly();
    match &write.scope {
        Some(scope) => format!("the rows of {name} where {scope} are replaced"),
        None if write.rules.deletes == Deletes::Scope => format!("every row of {name} is replaced"),
        None if write.key.is_empty() => {
            format!("the partitions of {name} that the input has rows for are replaced")
        }
        None => format!(
            "the rows of {name} that share ({}) with an input row are replaced",
            listed(&write.key.target)
        ),
    }
}

pub(crate) fn delete<'a>(
    counter: Counter<'a>,
    sql: impl ToString,
    alias: &Ident,
    reach: Reach,
) -> Program<'a, Changes> {
    counter
        .statement(PURPOSE, &sql.to_string(), alias, Action::Delete, reach)
        .hazard(HazardKind::DeletesRows, hazard(counter.write))
}

/// Deletes the rows in scope, except those of the partitions that are `swapped`.
pub(crate) fn delete_scope<'a>(
    counter: Counter<'a>,
    swapped: &[TableName],
) -> Program<'a, Changes> {
    let table = &counter.locked.table.name;
    let lies_elsewhere = |leaf: &TableName| {
        Expr::word("tableoid").op("<>", Expr::literal(&leaf.to_string()).cast("regclass"))
    };
    let mut terms: Vec<Expr> = counter.write.scope.iter().cloned().collect();
    terms.extend(swapped.iter().map(lies_elsewhere));
    let condition = (!terms.is_empty()).then(|| Expr::all(terms));
    delete(
        counter,
        Delete {
            table,
            condition: condition.as_ref(),
        },
        &table.name,
        Reach::Unknown,
    )
    .followed_by(none_left(counter, &table.name, condition.as_ref()))
}

/// Deletes the rows that share their key with a staged row, to make room for those.
pub(crate) fn delete_groups(dml: Dml<'_>) -> Program<'_, Changes> {
    delete_keys(dml).followed_by(no_key_left(dml))
}

/// The same where no row is inserted afterwards, so that [`recheck`] can wait for the count.
pub(crate) fn delete_keys(dml: Dml<'_>) -> Program<'_, Changes> {
    let operands = dml.operands;
    let write = operands.write;
    let rows = &operands.staged.rows();
    let (pruned, reach) = partitions_of_keys(dml);
    // A group is replaced by all its input rows, and so by none in particular.
    let row = (write.wanted.is_some() && !write.rules.replaces())
        .then(|| Expr::word("source.pgwright_row"));
    let sql = DeleteGroups {
        table: &operands.table().name,
        staging: &if row.is_some() {
            first_of_each_key(write, rows)
        } else {
            rows.clone()
        },
        joins: row.is_some(),
        on: &operands.matching().condition,
        condition: pruned.as_ref(),
    };
    let alias = &target_alias();
    dml.counter()
        .joining(PURPOSE, &sql.to_string(), alias, Action::Delete, reach, row)
        .hazard(HazardKind::DeletesRows, hazard(write))
}

/// For a write that only deletes, the check that it has missed no row. It cannot have, if it has
/// `deleted` a row for each of its unique keys.
pub(crate) fn recheck(dml: Dml<'_>, deleted: u64) -> Program<'_, ()> {
    let write = dml.operands.write;
    let has_all = deleted == dml.rows && write.key.finds_one_row_in(dml.operands.table());
    if write.rules.stores_rows || has_all {
        return Program::nothing();
    }
    no_key_left(dml)
}

/// A condition that rules out the partitions in which no staged key can be.
fn partitions_of_keys(dml: Dml<'_>) -> (Option<Expr>, Reach) {
    let write = dml.operands.write;
    if write.rules.stores_rows && write.key_fixes_partition_values(dml.operands.table()) {
        (prune::to_routes(dml), Reach::Routes)
    } else {
        (dml.operands.matchable.cloned(), Reach::Unknown)
    }
}

fn no_key_left(dml: Dml<'_>) -> Program<'_, ()> {
    let rows = dml.operands.staged.rows().named("source");
    let on = dml.operands.matching().condition;
    let is_matched = Expr::word("EXISTS").then(&sql::subquery(&[], Some(&rows), Some(&on)));
    let (pruned, _) = partitions_of_keys(dml);
    let condition = Expr::all([is_matched].into_iter().chain(pruned));
    none_left(dml.counter(), &target_alias(), Some(&condition))
}

/// A join would return any one of the rows that have a key.
fn first_of_each_key(write: &LogicalWrite<'_>, rows: &Expr) -> Expr {
    let key = &write.key.source;
    Expr::trusted(FirstOfEachKey { rows, key }.to_string())
}

/// Goes after a DELETE that shares its table with other writers. If it has waited for one of them,
/// it has taken the rows which that one changed, and missed those which it added. No order of the
/// two writes would give that, so this one starts over.
fn none_left<'a>(counter: Counter<'a>, alias: &Ident, condition: Option<&Expr>) -> Program<'a, ()> {
    if counter.locked.lock.sharing != Sharing::OwnRows || counter.write.is_distributed() {
        return Program::nothing();
    }
    let table = &counter.locked.table.name;
    let find = RowLeft {
        table,
        alias,
        condition,
    };
    let step = Step::new(
        "see that the delete has missed no row",
        find,
        Effect::Inspect,
    );
    Program::query(step.expecting_no_row(), (), move |rows| {
        if rows.is_empty() {
            return Ok(());
        }
        let name = table.plainly();
        let message = format!("rows of {name} were added during the write. Try again");
        Err(Failure::conflict(Remedy::ExcludeWriters, message))
    })
}

/// Deletes the rows that share a partition value or range with a staged row.
pub(crate) fn delete_partitions(dml: Dml<'_>) -> Result<Program<'_, Changes>> {
    let locked = dml.operands.locked;
    let table = &locked.table.name;
    let Some(routes) = dml.routes else {
        let on = &same_partition(&locked.table.tree);
        let sql = DeleteGroups {
            table,
            staging: &dml.operands.staged.rows(),
            joins: false,
            on,
            condition: None,
        };
        return Ok(delete(dml.counter(), sql, &target_alias(), Reach::Routes));
    };
    let mut slices = BTreeMap::<usize, BTreeSet<Slice>>::new();
    for route in routes {
        for leaf in route.nodes.iter().filter(|leaf| !locked.is_new(**leaf)) {
            let slice = Slice::of(&locked.table, *leaf, &route.values)?;
            slices.entry(*leaf).or_default().insert(slice);
        }
    }
    // All the values of one partition go in one DELETE, which reads it once.
    let of_leaf = |slices| {
        let merged = Slice::merged(slices);
        Expr::any(merged.iter().map(|slice| slice.condition(&locked.table)))
    };
    let mut terms: Vec<Expr> = slices.into_values().map(of_leaf).collect();
    terms.sort();
    terms.dedup();
    let deletes = terms.chunks(MOST_TERMS).map(|terms| {
        let sql = Delete {
            table,
            condition: Some(&Expr::any(terms.to_vec())),
        };
        delete(dml.counter(), sql, &table.name, Reach::Routes)
    });
    Ok(Program::all(deletes).map(Changes::sum))
}

/// Like a [`Slice`] for rows that nobody has seen yet, as a condition on `target` and
/// `source`.
fn same_partition(tree: &PartitionTree) -> Expr {
    Expr::all(tree.rules.iter().filter_map(|rule| {
        let key = &tree.keys[rule.key];
        let column = key.parts[0].column.as_ref()?;
        let target = Expr::field("target", column);
        let source = Expr::field("source", column);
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
