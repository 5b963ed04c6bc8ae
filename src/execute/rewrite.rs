//! Decides which partitions to [rewrite], and completes their load tables.

use std::collections::BTreeSet;

use super::ingest::Ingested;
use super::runner::Runner;
use crate::plan::bulk::load_table::{self, LoadTable};
use crate::plan::bulk::rewrite::{self, Candidate, Overlap};
use crate::plan::bulk::swap;
use crate::plan::bulk::swappable::Unswappable;
use crate::plan::chooser::Chooser;
use crate::plan::delivery::Delivery;
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::staging::Counterpart;
use crate::plan::{checks, routing};
use crate::report::Method;

/// Returns the rows, of which just those are staged that the mode's statements must write, and the
/// partitions that are left to those statements.
pub(super) async fn rewrite(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    chooser: &Chooser<'_>,
    rows: Ingested,
) -> Result<(Ingested, Unswappable), Failure> {
    let read = rows.staged.read.unwrap_or_default();
    runner.send(checks::make_room(write, read)).await?;
    let mut sorting = Sorting {
        write,
        locked,
        rows,
        left_alone: Unswappable::new(),
    };
    match sorting.rows.delivery {
        Delivery::Streamed => sorting.streamed_rows(runner).await?,
        Delivery::Staged { .. } => sorting.staged_rows(runner, chooser).await?,
    }

    let mut rows = sorting.rows;
    if !rows.loaded.rewritten.is_empty() {
        let oid = |leaf: &usize| locked.table.tree.nodes[*leaf].oid;
        let oids = rows.loaded.rewritten.keys().map(oid).collect();
        rows.staged.counterpart = Counterpart::Outside(oids);
    }
    let analyze = checks::analyze(write, &rows.staged.table);
    runner.send(analyze.into()).await?;
    Ok((rows, sorting.left_alone))
}

/// Sorts partitions into those to rewrite, and those to leave alone.
struct Sorting<'a> {
    write: &'a LogicalWrite<'a>,
    locked: &'a LockedTable,
    rows: Ingested,
    left_alone: Unswappable,
}

impl Sorting<'_> {
    /// They are in load tables, and leave those of the partitions that are left alone.
    async fn streamed_rows(&mut self, runner: &mut Runner<'_>) -> Result<(), Failure> {
        let load_tables = &mut self.rows.loaded.load_tables;
        let to_swap = Vec::from_iter(load_tables.extract_if(.., |table| table.is_swapped_in));
        for load_table in &to_swap {
            let candidate = Candidate::new(self.write, &self.locked.table, load_table, None)?;
            let (given, overlap) = judge(runner, &candidate).await?;
            self.rows.loaded.rows -= given;
            if let Some(overlap) = overlap {
                runner.send(candidate.carry(&overlap)).await?;
                self.note_rewritten(load_table, overlap);
                continue;
            }
            runner.send(candidate.stage(&self.rows.staged)).await?;
            self.rows.staged.count += given;
            let staged_values = self.rows.loaded.staged_values.get_or_insert_default();
            staged_values.push(load_table.route.values.clone());
            self.leave_alone(load_table);
        }
        Ok(())
    }

    /// They move to load tables for the partitions that are rewritten.
    async fn staged_rows(
        &mut self,
        runner: &mut Runner<'_>,
        chooser: &Chooser<'_>,
    ) -> Result<(), Failure> {
        let write = self.write;
        let table = &self.locked.table;
        let staging = self.rows.staged.table.clone();
        if self.rows.staged.may_repeat_keys && write.on_duplicate().is_none() {
            return Err(Failure::FallBack(Reason::repeated_key()));
        }
        let routing = routing::of_staged(write, table, &self.rows.staged.rows());
        let mut routes = runner.send(routing).await?.unwrap_or_default();
        let mut leaves = BTreeSet::new();
        routes.retain(|route| {
            let method = chooser.choose_for(self.locked, route).method;
            method == Method::Swap && leaves.insert(route.nodes[0])
        });

        let [index, drop_index] = rewrite::index_staging(table, &staging, routes.len());
        runner.send(Program::of(index)).await?;
        for route in routes {
            let load_table = &LoadTable::new(table, route, true);
            let candidate = Candidate::new(write, table, load_table, Some(&staging))?;
            let (given, Some(overlap)) = judge(runner, &candidate).await? else {
                self.leave_alone(load_table);
                continue;
            };
            let one = std::slice::from_ref(load_table);
            let fill = load_table::fill_from_staging(write, table, &staging, one)?;
            let program = swap::reserve(table, one).then(fill);
            let (moved, _) = runner
                .send(program.followed_by(candidate.carry(&overlap)))
                .await?;
            self.rows.staged.count -= given;
            self.rows.loaded.changes.edges.extend(moved.edges);
            self.note_rewritten(load_table, overlap);
        }
        runner.send(Program::of(drop_index)).await
    }

    fn note_rewritten(&mut self, load_table: &LoadTable, overlap: Overlap) {
        let loaded = &mut self.rows.loaded;
        loaded.changes = std::mem::take(&mut loaded.changes).plus(overlap.changes());
        loaded.load_tables.push(load_table.clone());
        loaded.rewritten.insert(load_table.leaf(), overlap.versions);
    }

    fn leave_alone(&mut self, load_table: &LoadTable) {
        let why = rewrite::barely_changes();
        self.left_alone.insert(load_table.leaf(), why);
    }
}

/// How many input rows the partition has, and how they meet its own if it pays to rewrite it.
async fn judge(
    runner: &mut Runner<'_>,
    candidate: &Candidate<'_>,
) -> Result<(u64, Option<Overlap>), Failure> {
    let (given, may_pay) = runner.send(candidate.count()).await?;
    if !may_pay {
        return Ok((given, None));
    }
    let overlap = runner.send(candidate.overlap(given)).await?;
    Ok((given, Some(overlap).filter(Overlap::pays)))
}
