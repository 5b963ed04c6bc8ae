//! Decides which partitions to [rewrite], and completes their load tables.

use std::collections::BTreeSet;

use super::ingest::Ingested;
use super::runner::Runner;
use crate::plan::bulk::load_table::{self, LoadTable};
use crate::plan::bulk::rewrite::{self, Candidate, Overlap};
use crate::plan::bulk::swap;
use crate::plan::bulk::swappable::Unswappable;
use crate::plan::changes::Changes;
use crate::plan::chooser::Chooser;
use crate::plan::delivery::Delivery;
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::{checks, routing};
use crate::report::Method;

/// Returns the rows, of which just those are staged that the mode's statements must write, and the
/// partitions that are left to those statements.
pub(super) async fn rewrite(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    chooser: &Chooser<'_>,
    mut rows: Ingested,
) -> Result<(Ingested, Unswappable), Failure> {
    let table = &locked.table;
    let is_streamed = matches!(rows.delivery, Delivery::Streamed);
    let candidates = if is_streamed {
        let load_tables = &mut rows.loaded.load_tables;
        Vec::from_iter(load_tables.extract_if(.., |table| table.is_swapped_in))
    } else {
        of_staged_rows(runner, write, locked, chooser, &rows).await?
    };
    let read = rows.staged.read.unwrap_or_default();
    runner.send(checks::make_room(write, read)).await?;

    let staging = rows.staged.table.clone();
    let mut left_alone = Unswappable::new();
    for load_table in &candidates {
        let source = (!is_streamed).then_some(&staging);
        let candidate = Candidate::new(write, table, load_table, source)?;
        let (given, may_pay) = runner.send(candidate.count()).await?;
        let mut overlap = Overlap::default();
        if may_pay {
            overlap = runner.send(candidate.overlap(given)).await?;
        }
        if is_streamed {
            rows.loaded.rows -= given;
        }

        if !overlap.pays() {
            if is_streamed {
                runner.send(candidate.stage(&rows.staged)).await?;
                rows.staged.count += given;
                let staged_values = rows.loaded.staged_values.get_or_insert_default();
                staged_values.push(load_table.route.values.clone());
            }
            left_alone.insert(load_table.leaf(), rewrite::barely_changes());
            continue;
        }
        let mut changes = Changes::default();
        if !is_streamed {
            let one = std::slice::from_ref(load_table);
            let fill = load_table::fill_from_staging(write, table, &staging, one)?;
            (changes, _) = runner.send(swap::reserve(table, one).then(fill)).await?;
            rows.staged.count -= given;
        }
        runner.send(candidate.carry(&overlap)).await?;
        changes.rows = overlap.counts;
        let loaded = &mut rows.loaded;
        loaded.changes = changes.plus(std::mem::take(&mut loaded.changes));
        loaded.load_tables.push(load_table.clone());
        loaded.rewritten.insert(load_table.leaf(), overlap.versions);
    }

    if !rows.loaded.rewritten.is_empty() {
        rows.staged.may_lack = Some(rewrite::lies_elsewhere(table, &rows.loaded.rewritten));
    }
    runner.send(checks::analyze(write, &staging).into()).await?;
    Ok((rows, left_alone))
}

/// A load table, yet to be made, for each partition with staged rows that could be swapped.
async fn of_staged_rows(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    chooser: &Chooser<'_>,
    rows: &Ingested,
) -> Result<Vec<LoadTable>, Failure> {
    let table = &locked.table;
    let staged = &rows.staged;
    if staged.may_repeat_keys && write.on_duplicate().is_none() {
        return Err(Failure::FallBack(Reason::repeated_key()));
    }
    let routing = routing::of_staged(write, table, &staged.rows());
    let mut routes = runner.send(routing).await?.unwrap_or_default();
    let mut leaves = BTreeSet::new();
    routes.retain(|route| {
        chooser.choose_for(locked, route).method == Method::Swap && leaves.insert(route.nodes[0])
    });
    let load_table = |route| LoadTable::new(table, route, true);
    Ok(routes.into_iter().map(load_table).collect())
}
