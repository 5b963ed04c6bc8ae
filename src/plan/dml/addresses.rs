//! Finds a classified row of the table again, by its address.

use super::operands::{Classified, Dml};
use super::prune;
use crate::plan::failure::{Failure, Remedy};
use crate::plan::staging::Counterpart;
use crate::plan::tally;
use crate::request::mode::Case;
use crate::sql::{self, Expr};
use crate::table::Column;

/// A part of a target row's address: our name for it, its type and its system column.
pub(super) const ADDRESS: [(&str, &str, &str); 3] = [
    ("pgwright_table", "oid", "tableoid"),
    ("pgwright_tid", "tid", "ctid"),
    ("pgwright_xmin", "xid", "xmin"),
];

/// True for the `target` row that the change `source` is about. A row that someone else has changed
/// since has another address, and the count gives that away.
pub(super) fn same_row(dml: Dml<'_>) -> Expr {
    let same = ADDRESS.map(|(name, _, system)| {
        Expr::field("target", system).op("=", Expr::field("source", name))
    });
    Expr::all(same.into_iter().chain(whereabouts(dml)))
}

/// For a statement that has found fewer rows than were classified.
pub(super) fn were_stale(dml: Dml<'_>) -> Failure {
    let name = dml.operands.table().name.plainly();
    let message = format!("rows of {name} were changed during the write. Try again");
    Failure::conflict(Remedy::LockTable, message)
}

/// What is known of where the rows to change lie. An address alone prunes no partition.
fn whereabouts(dml: Dml<'_>) -> Vec<Expr> {
    let write = dml.operands.write;
    let mut terms = Vec::from_iter(prune::to_scope(write));
    // A script may run on other rows. And a table that is locked whole has no count to show that a
    // row was missed, as one might be under an operator class of the partition key's own.
    if write.context.is_script || dml.operands.locked.lock.excludes_everyone {
        return terms;
    }
    match dml.classified {
        Some(classified) => {
            terms.extend(classified.leaving.clone());
            terms.extend(among_few(dml, classified));
        }
        None => {
            terms.extend(same_partition(dml));
            if !write.has_case(Case::NotMatchedBySource) {
                terms.extend(dml.operands.matchable.cloned());
            }
        }
    }
    terms
}

/// Has each partition try all the addresses, where that is known to be less work than reading it.
fn among_few(dml: Dml<'_>, classified: &Classified) -> Option<Expr> {
    let Counterpart::Leftovers { identical, .. } = dml.operands.staged.counterpart else {
        return None;
    };
    let partitions = dml.operands.table().tree.nodes.len() as u64;
    let tries = partitions * classified.per_clause.iter().sum::<u64>();
    let changes = Expr::from(&classified.table);
    let addresses = sql::subquery(&[Expr::word("pgwright_tid")], Some(&changes), None);
    let any = Expr::call("ANY", [Expr::word("ARRAY").then(&addresses)]);
    (2 * tries <= identical).then(|| Expr::word("target.ctid").op("=", any))
}

/// Lets Postgres prune for each change, where it would else try the address in every partition.
fn same_partition(dml: Dml<'_>) -> Vec<Expr> {
    let columns = dml.operands.table().partition_columns().into_iter();
    let plain = columns
        .enumerate()
        .filter(|(_, column)| column.traits.not_null && column.equal_means_identical());
    let same = |(at, column): (usize, &Column)| {
        Expr::field("target", &column.name).op("=", Expr::field("source", tally::old_column(at)))
    };
    plain.map(same).collect()
}
