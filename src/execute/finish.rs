//! What comes after the rows are written: the guards, the ledger, the sequences and the commit
//! gate.

use std::collections::BTreeSet;
use std::time::Instant;

use super::ingest::Ingested;
use super::restart::Restarts;
use super::runner::Runner;
use crate::plan::bulk::rewrite::Versions;
use crate::plan::bulk::swap;
use crate::plan::changes::Changes;
use crate::plan::context::Task;
use crate::plan::dml::operands::Classified;
use crate::plan::failure::{Failure, Hold};
use crate::plan::ledger::Subscribers;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::partners::Partners;
use crate::plan::physical::PhysicalPlan;
use crate::plan::program::Program;
use crate::plan::staging::StagedRows;
use crate::plan::topology::Topology;
use crate::plan::{finish, guards, hold, ledger, returned, sequences, step, warnings};
use crate::report::Report;
use crate::syntax::name::TableName;

const ENDING: &str = "pgwright_ending";

/// What a write has done by the time that its rows are in.
pub(super) struct Written<'a> {
    pub staged: &'a StagedRows,
    pub classified: Option<&'a Classified>,
    pub physical: &'a PhysicalPlan,
    pub rewritten: &'a Versions,
    pub changes: Changes,
    pub rows_in_scope: Option<u64>,
    pub subscribers: Subscribers,
    pub warnings: Vec<String>,
}

/// An attempt that needs only the COMMIT.
pub(super) struct Finished {
    pub locked: LockedTable,
    pub report: Report,
    /// The tables that pass the commit gate.
    pub gate: BTreeSet<TableName>,
}

pub(super) async fn after_write(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: LockedTable,
    written: Written<'_>,
    started: Instant,
) -> Result<Finished, Failure> {
    let mut gate = finish::tables_to_gate(write, &locked);
    gate.extend(Topology::of(write).tables_to_gate(write, &written.changes));
    let ending = Ending {
        write,
        locked: &locked,
        written: &written,
        gate: &gate,
        started,
    };
    let report = if written.physical.swapped.is_empty() {
        ending.run(runner).await?
    } else {
        Box::pin(ending.run_until_exchanged(runner)).await?
    };
    Ok(Finished {
        locked,
        report,
        gate,
    })
}

/// The last part of a write of rows. It gives the report.
struct Ending<'a> {
    write: &'a LogicalWrite<'a>,
    locked: &'a LockedTable,
    written: &'a Written<'a>,
    /// The tables that have gained a partition, or need the gate for another reason.
    gate: &'a BTreeSet<TableName>,
    started: Instant,
}

impl Ending<'_> {
    /// A swap has kept no writer waiting so far. So if it has to give way to one, it repeats only
    /// this part, and keeps its load tables.
    async fn run_until_exchanged(&self, runner: &mut Runner<'_>) -> Result<Report, Failure> {
        let mut restarts = Restarts::default();
        loop {
            let hold = restarts.escalation.hold;
            let failure = match self.run_under(runner, hold).await {
                Ok(ended) => return Ok(ended),
                Err(failure) => failure,
            };
            let stronger = failure.remedy().and_then(|remedy| hold.after(remedy));
            if stronger.is_none() {
                return Err(failure);
            }
            runner.send(step::undo("give way", ENDING).into()).await?;
            restarts.admit(failure).await.map_err(Failure::Fatal)?;
        }
    }

    async fn run_under(&self, runner: &mut Runner<'_>, hold: Hold) -> Result<Report, Failure> {
        let mut steps = vec![step::savepoint(ENDING)];
        let entrances = hold::entrances(&self.locked.table);
        // A table with a foreign key is not swapped.
        let partners = Partners::default();
        steps.extend(hold::take(hold, entrances, &partners, self.swap_gate()));
        runner.send(Program::of(steps)).await?;
        self.run(runner).await
    }

    /// One gate does for the swapped partitions and the new ones.
    fn swap_gate(&self) -> Vec<TableName> {
        let swapping = swap::locked_tables(&self.locked.table, &self.written.physical.load_tables);
        let others = self.gate.iter().filter(|table| !swapping.contains(table));
        swapping.iter().chain(others).cloned().collect()
    }

    async fn run(&self, runner: &mut Runner<'_>) -> Result<Report, Failure> {
        let Self {
            write,
            locked,
            gate,
            started,
            ..
        } = *self;
        let Written {
            staged,
            classified,
            physical,
            rewritten,
            rows_in_scope,
            ..
        } = *self.written;
        let table = &locked.table;
        let load_tables = &physical.load_tables;
        let replaced = runner
            .send(swap::count_replaced(write, table, load_tables, rewritten))
            .await?;
        let mut changes = self.written.changes.clone().plus(replaced);
        let mut warnings = self.written.warnings.clone();
        warnings.append(&mut changes.warnings);
        if runner.executes() {
            let mut lost = changes.rows;
            lost.deleted += changes.closed;
            guards::max_delete(write, lost, rows_in_scope)?;
        }
        warnings.extend(warnings::of_changes(write, locked, staged.read, &changes));
        warnings.extend(warnings::of_new_files(write, staged, &changes));
        let mut report = report(write, &changes, warnings, started);
        report.rows.read = staged.read.unwrap_or_default();
        report.rows.rejected = staged.rejected;
        report.methods = physical.methods();
        if staged.bound.is_some() && physical.dml.is_none() && write.rules.stores_rows {
            // Nobody has looked where the rows go, but the statements have said where they wrote.
            report.methods[0].partitions = changes.partitions.len() as u64;
        }
        let subscribers = &self.written.subscribers;
        let mut report = record(runner, write, locked, subscribers, &changes, report).await?;
        let returned = std::mem::take(&mut changes.returned);
        report.changes = write
            .wanted
            .as_ref()
            .map(|wanted| returned::in_order(wanted, returned));

        runner
            .assume(finish::check_constraints(write, table, gate))
            .await?;
        report.warnings.extend(
            runner
                .assume(sequences::move_past(write, table, staged, &changes))
                .await?,
        );

        // From here on readers may be waiting.
        let classified = classified.map(|classified| &classified.table);
        let last = if physical.swapped.is_empty() {
            finish::pass_gate(write, gate)
        } else {
            swap::exchange(write, table, load_tables, self.swap_gate())
        };
        let emptying = match staged.bound {
            Some(_) => Program::nothing(),
            None => finish::empty_temporary_tables(write, classified),
        };
        runner.send(emptying.then(last)).await?;
        Ok(report)
    }
}

/// `cleared` are the rows that a pre-load flag removed.
pub(super) async fn after_table(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: LockedTable,
    cleared: Changes,
    started: Instant,
) -> Result<Finished, Failure> {
    let warnings = Vec::from_iter(warnings::of_dropped_table(write, &locked));
    let report = report(write, &cleared, warnings, started);
    let subscribers = &runner.send(ledger::subscribers(write, &locked)).await?;
    let report = record(runner, write, &locked, subscribers, &cleared, report).await?;
    runner
        .send(finish::empty_temporary_tables(write, None))
        .await?;
    Ok(Finished {
        locked,
        report,
        gate: BTreeSet::new(),
    })
}

/// `changes` name the partitions that the rows would go to. No row is written, so there are no
/// events.
pub(super) async fn after_partitions(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: LockedTable,
    rows: &Ingested,
    changes: Changes,
    started: Instant,
) -> Result<Finished, Failure> {
    let mut report = report(write, &changes, rows.warnings.clone(), started);
    report.rows.read = rows.staged.read.unwrap_or_default();
    let gate = finish::tables_to_gate(write, &locked);
    runner
        .send(finish::empty_temporary_tables(write, None).then(finish::pass_gate(write, &gate)))
        .await?;
    Ok(Finished {
        locked,
        report,
        gate,
    })
}

fn report(
    write: &LogicalWrite<'_>,
    changes: &Changes,
    warnings: Vec<String>,
    started: Instant,
) -> Report {
    let mut report = write.intake.report(write.load, &write.table().name);
    if write.context.task != Task::Write {
        report.run_id = None;
    }
    report.rows = changes.rows;
    report.partitions = changes.written_partitions();
    report
        .warnings
        .extend_from_slice(&write.alterations.widened);
    report.warnings.extend(warnings);
    report.since(started)
}

/// Tells the ledger of the write. Returns the report as it was recorded.
async fn record(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    subscribers: &Subscribers,
    changes: &Changes,
    mut report: Report,
) -> Result<Report, Failure> {
    report.warnings.extend(subscribers.warning.clone());
    runner
        .assume(ledger::record(write, locked, subscribers, changes, &report))
        .await?;
    Ok(report)
}
