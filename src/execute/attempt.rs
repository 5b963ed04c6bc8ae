//! The write itself, from its first lock to its commit gate.
//!
//! Every mode, method and topology runs through [`Attempt::write_rows`], and so do plans, scripts
//! and `compile`. An attempt changes nothing that it is given, so after a rollback the next can
//! start from the same values.

use std::borrow::Cow;
use std::time::Instant;

use super::apply::{self, Applied};
use super::finish::{self, Finished};
use super::ingest::{Ingested, Rows};
use super::jobs::Jobs;
use super::route::{self, Preview};
use super::runner::Runner;
use super::{lock, rewrite};
use crate::plan::changes::Changes;
use crate::plan::chooser::Chooser;
use crate::plan::context::Task;
use crate::plan::dml::matchable;
use crate::plan::dml::operands::Operands;
use crate::plan::failure::{Escalation, Failure};
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::physical::PhysicalPlan;
use crate::plan::program::Program;
use crate::plan::topology::Topology;
use crate::plan::{bound, modes, sharing, warnings};

#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub write: &'a LogicalWrite<'a>,
    pub escalation: &'a Escalation,
    /// Whether the write took the table's exclusive lock before it read its source.
    pub holds_lock: bool,
    /// When the first attempt began.
    pub started: Instant,
}

impl Attempt<'_> {
    pub async fn run(self, runner: &mut Runner<'_>, rows: Rows<'_>) -> Result<Finished, Failure> {
        match (self.write.context.task, rows) {
            (Task::EnsureTable, _) => self.ensure_table(runner).await,
            (Task::EnsurePartitions, Rows::Staged(rows)) => {
                self.ensure_partitions(runner, rows).await
            }
            (_, rows) => self.write_rows(runner, rows).await,
        }
    }

    async fn write_rows(
        self,
        runner: &mut Runner<'_>,
        rows: Rows<'_>,
    ) -> Result<Finished, Failure> {
        let Self {
            write,
            escalation,
            holds_lock,
            started,
        } = self;
        let chooser = Chooser::new(write, escalation, rows.delivery());

        // Lock the table, and make it ready.
        let bound = rows.bound();
        let group_locks = bound.and_then(|bound| bound.group_locks.clone());
        let mut lock = sharing::table_lock(write, escalation, holds_lock);
        if group_locks.is_some() {
            lock.sharing = Sharing::OwnRows;
        }
        let preview = Preview::of(write, lock, &rows);
        let (lock, foreseen) = route::foresee(runner, write, lock, preview).await?;
        if matches!(rows, Rows::Stream(_)) && sharing::keeps_others_out(write, lock) {
            runner.expect_copy_under_lock().await;
        }
        let locked = lock::take(runner, write, escalation, lock, holds_lock).await?;
        runner
            .assume(Program::of(group_locks.unwrap_or_default()))
            .await?;
        let indexes_now = !chooser.loads_own_table();
        let (locked, cleared) = lock::make_ready(runner, write, locked, indexes_now).await?;
        let mut chooser = lock::probe(runner, write, &locked, chooser).await?;

        // Read the rows, unless they are staged already. Streamed rows go straight to where the
        // chooser says.
        let mut jobs = Jobs::new(rows.pool(), escalation);
        let mut rows = match rows {
            Rows::Staged(rows) => Cow::Borrowed(rows),
            Rows::Stream(stream) => {
                let ingest = stream.ingest(runner, write, &locked, &chooser, &mut jobs);
                Cow::Owned(Box::pin(ingest).await?)
            }
        };

        // Set apart the partitions that are rewritten, which the mode's statements must not see.
        if chooser.rewrites() {
            let rewrite = rewrite::rewrite(runner, write, &locked, &chooser, rows.into_owned());
            let (rest, left_alone) = Box::pin(rewrite).await.map_err(Failure::during_bulk_load)?;
            rows = Cow::Owned(rest);
            chooser = chooser.with_unswappable(left_alone);
        }
        let rows = &*rows;

        // Find the partition of each row, and plan those that are missing.
        let staged = &rows.staged;
        let input = &runner
            .send(Topology::of(write).ship(write, &staged.table))
            .await?;
        let operands = Operands {
            write,
            locked: &locked,
            staged,
            input,
            matchable: None,
        };
        let known_routes = bound.and_then(|bound| bound.routes.as_deref());
        let matchable = runner.send(matchable::find(operands, known_routes)).await?;
        let matchable = matchable.as_ref();
        let operands = Operands {
            matchable,
            ..operands
        };
        let classified = runner
            .assume(modes::of(&write.load.mode).classify(operands))
            .await?;
        let classified = classified.as_ref();
        let (locked, routes) =
            route::route(runner, write, locked, rows, classified, foreseen).await?;

        // Choose a method for each partition.
        let chooser = chooser.with_routes(&locked, routes.as_deref(), classified.is_some());
        let physical = PhysicalPlan::new(&chooser, &locked, routes);
        let or_fall_back = |failure: Failure| {
            if physical.has_bulk_method() {
                failure.during_bulk_load()
            } else {
                failure
            }
        };

        // Write the rows.
        let partition_locks = match bound {
            Some(_) => {
                bound::partitions::lock(write, &locked, &staged.rows(), known_routes.is_some())
            }
            None => sharing::lock_partitions(&locked, physical.dml_leaves()),
        };
        let checks = Program::of(bound.iter().flat_map(|bound| bound.checks.clone()));
        runner.assume(partition_locks.then(checks)).await?;
        let empty = physical.empty_partitions(&locked);
        let locked = route::create_partitions(runner, write, locked, empty).await?;
        let operands = Operands {
            write,
            locked: &locked,
            staged,
            input,
            matchable,
        };
        let loaded = &rows.loaded;
        let Applied {
            changes,
            rows_in_scope,
            subscribers,
        } = apply::apply(
            runner, operands, classified, loaded, &mut jobs, &chooser, &physical,
        )
        .await
        .map_err(or_fall_back)?;

        // Judge the result, record it, and wait for the table's readers.
        let mut warnings = rows.warnings.clone();
        warnings.extend(warnings::of_dropped_table(write, &locked));
        warnings.extend(warnings::of_swap(write, &locked, &chooser, &physical));
        warnings.extend(warnings::of_jobs(
            write,
            &physical,
            &rows.delivery,
            jobs.why_not,
        ));
        let written = finish::Written {
            rewritten: &loaded.rewritten,
            staged,
            classified,
            physical: &physical,
            changes: cleared.plus(changes),
            rows_in_scope,
            subscribers,
            warnings,
        };
        finish::after_write(runner, write, locked, written, started)
            .await
            .map_err(or_fall_back)
    }

    /// Only the table, with the pre-load flags.
    async fn ensure_table(self, runner: &mut Runner<'_>) -> Result<Finished, Failure> {
        let Self {
            write,
            escalation,
            holds_lock,
            started,
        } = self;
        let lock = sharing::table_lock(write, escalation, holds_lock);
        let locked = lock::take(runner, write, escalation, lock, holds_lock).await?;
        let (locked, cleared) = lock::make_ready(runner, write, locked, true).await?;
        finish::after_table(runner, write, locked, cleared, started).await
    }

    /// Only the partitions that the rows would need.
    async fn ensure_partitions(
        self,
        runner: &mut Runner<'_>,
        rows: &Ingested,
    ) -> Result<Finished, Failure> {
        let Self {
            write,
            escalation,
            holds_lock,
            started,
        } = self;
        let lock = sharing::table_lock(write, escalation, holds_lock);
        let preview = Preview::of(write, lock, &Rows::Staged(rows));
        let (lock, foreseen) = route::foresee(runner, write, lock, preview).await?;
        let locked = lock::take(runner, write, escalation, lock, holds_lock).await?;
        let (locked, routes) = route::route(runner, write, locked, rows, None, foreseen).await?;
        let added = (locked.first_added..locked.table.tree.nodes.len()).collect();
        let locked = route::create_partitions(runner, write, locked, added).await?;

        let mut changes = Changes::default();
        changes.mark_routes(&locked, routes.iter().flatten());
        finish::after_partitions(runner, write, locked, rows, changes, started).await
    }
}
