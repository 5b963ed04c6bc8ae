//! A write's part in the ledger: its run id, its record and its events.

use std::time::Instant;

use super::changes::{Changes, PartitionId};
use super::context::Task;
use super::locked::LockedTable;
use super::locks;
use super::logical::LogicalWrite;
use super::program::Program;
use super::step::{Effect, Step};
use crate::error::{Error, OptionName, Result, message};
use crate::report::{RecordedError, Report, Status};
use crate::request::load::Load;
use crate::sql::{AddEvents, EarlierRun, Expr, RecordRun, Subscribed};
use crate::syntax::name::{GivenName, Literal, TableName};
use crate::table::CatalogSnapshot;

/// What a role is to be given for one of the ledger's tables.
pub(crate) fn grant(privileges: &str, table: &str, catalog: &CatalogSnapshot) -> String {
    let role = &catalog.role;
    format!(
        "To allow it: GRANT USAGE ON SCHEMA pgwright TO {role}; \
         GRANT {privileges} ON pgwright.{table} TO {role}"
    )
}

/// For a write that is to commit. A plan or a dry run may come before the ledger is installed.
pub(crate) fn require(load: &Load, catalog: &CatalogSnapshot) -> Result<()> {
    if load.is_recorded() && !catalog.ledger.runs {
        return Err(Error::invalid_options(
            "a run id or a recorded run needs the ledger, and this database has none. Install it \
             with Writer::migrate",
        ));
    }
    if load.new_files && !catalog.ledger.files {
        return Err(Error::invalid_options(message!(
            "{} needs the ledger's table of files, and this database lacks it. Have a role that may \
             create it run `pgwright migrate` or Writer::migrate",
            OptionName::NewFiles
        )));
    }
    Ok(())
}

/// Comes before all other steps. Returns the report of an earlier run with this write's id, if
/// there was one. `checksum` is that of this write's files.
pub(crate) fn claim(
    load: &Load,
    catalog: &CatalogSnapshot,
    checksum: Option<String>,
) -> Program<'static, Option<Report>> {
    let Some(run_id) = load.run_id.as_deref().filter(|_| catalog.ledger.runs) else {
        return Program::ready(None);
    };
    let table = catalog.name.plainly();
    // They are two statements, so that the second sees the run that the first waited for.
    let wait = locks::advisory(
        "wait for another run with this id",
        "run",
        &format!("{table} {run_id}"),
    )
    .one_off();
    let earlier = EarlierRun {
        table: Literal(&table),
        run_id: Literal(run_id),
    };
    let look = Step::new(
        "look for an earlier run with this id",
        earlier,
        Effect::Call,
    )
    .expecting_no_row()
    .one_off()
    .if_denied(grant("SELECT, INSERT", "runs", catalog));
    Program::from(wait).then(Program::query(look, None, move |rows| {
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        let stored = row.get(0)?;
        let mut report = Report::read(stored)?;
        report.status = Status::AlreadyApplied;
        let checksums = checksum.zip(Report::checksum_in(stored));
        if checksums.is_some_and(|(now, then)| now != then) {
            report.warnings.push(format!(
                "the input differs from that of the first run with the id {:?}, and is not \
                 written. To write it, give it another id",
                report.run_id().unwrap_or_default()
            ));
        }
        Ok(Some(report))
    }))
}

/// Who follows the table that is written.
#[derive(Default)]
pub(crate) struct Subscribers {
    /// Whether the write makes events for some.
    pub are_told: bool,
    /// Says so if some are not told.
    pub warning: Option<String>,
}

/// Runs under the table's lock, which a new subscriber waits for.
pub(crate) fn subscribers(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
) -> Program<'static, Subscribers> {
    if !locked.catalog.ledger.events || !write.load.makes_events {
        return Program::ready(Subscribers::default());
    }
    let own = locked.table.name.plainly();
    let tables = &[
        Expr::literal(&own),
        Expr::literal(&locked.table.lock_name().plainly()),
    ];
    let step = Step::new(
        "see whether the table has subscribers",
        Subscribed { tables },
        Effect::Probe,
    )
    .if_denied(grant("SELECT", "subscriptions", &locked.catalog));
    let is_script = write.context.is_script;
    Program::query(step, Subscribers::default(), move |rows| {
        let mut subscribers = Subscribers::default();
        for row in rows {
            let table: &str = row.get(0)?;
            if table == own && !is_script {
                subscribers.are_told = true;
            } else {
                subscribers.warning.get_or_insert(format!(
                    "the subscribers of {table} get no event from a script, or from a write to one \
                     of its partitions"
                ));
            }
        }
        Ok(subscribers)
    })
}

/// Adds the events, and keeps the report if the load asks for that or there are events.
pub(crate) fn record(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    subscribers: &Subscribers,
    changes: &Changes,
    report: &Report,
) -> Program<'static, ()> {
    let catalog = &locked.catalog;
    let mut steps = Vec::new();
    if subscribers.are_told {
        steps.extend(events(catalog, changes.partitions.keys(), None));
    }
    let is_asked_for =
        write.load.is_recorded() && write.context.task == Task::Write && catalog.ledger.runs;
    if is_asked_for || !steps.is_empty() {
        steps.push(keep(report, write.intake.checksum.as_deref(), catalog));
    }
    Program::of(steps.into_iter().map(Step::one_off))
}

/// The step that keeps a report, with the `checksum` of its files.
pub(crate) fn keep(report: &Report, checksum: Option<&str>, catalog: &CatalogSnapshot) -> Step {
    let record = RecordRun {
        log: "runs",
        table: Literal(report.table()),
        run_id: &Expr::nullable(report.run_id()),
        report: Literal(&report.clone().committed().json(checksum)),
    };
    let remedy = grant("SELECT, INSERT", "runs", catalog);
    Step::new("record the run", record, Effect::Record).if_denied(remedy)
}

/// A run that is to be recorded even if it fails.
#[derive(Clone, Debug)]
pub(crate) struct AttemptedRun {
    pub table: GivenName,
    /// It names no table yet, since only the server knows the schema.
    pub report: Report,
    pub started: Instant,
}

pub(crate) struct FailedRun {
    pub table: GivenName,
    report: Report,
}

impl AttemptedRun {
    /// `None` if the load is not recorded.
    pub fn of(load: &Load, started: Instant) -> Option<Self> {
        (load.is_recorded() && !load.dry_run).then(|| Self {
            table: load.target.name.clone(),
            report: load.blank_report(String::new()),
            started,
        })
    }

    pub fn failed(self, error: &Error) -> FailedRun {
        let report = Report {
            status: Status::Failed,
            error: Some(RecordedError::of(error)),
            ..self.report
        };
        FailedRun {
            table: self.table,
            report: report.since(self.started),
        }
    }
}

impl FailedRun {
    /// The statement that records it, under the table's full name.
    pub fn insert(mut self, table: &TableName) -> String {
        self.report.table = table.plainly();
        let record = RecordRun {
            log: "failures",
            table: Literal(self.report.table()),
            run_id: &Expr::nullable(self.report.run_id()),
            report: Literal(&self.report.json(None)),
        };
        record.to_string()
    }
}

/// Adds an event for each of these partitions, and each subscriber or just one.
pub(crate) fn events<'p>(
    catalog: &CatalogSnapshot,
    partitions: impl Iterator<Item = &'p PartitionId>,
    subscriber: Option<&str>,
) -> Option<Step> {
    let pair = |(values, ends): &PartitionId| {
        Expr::array([values, ends].map(|part| Expr::literal(&part.json())))
    };
    let partitions: Vec<Expr> = partitions.map(pair).collect();
    if partitions.is_empty() {
        return None;
    }
    let table = catalog.name.plainly();
    let add = AddEvents {
        table: Literal(&table),
        partitions: &partitions,
        subscriber: subscriber.map(Literal),
    };
    Some(
        Step::new("tell the table's subscribers", add, Effect::Call).if_denied(grant(
            "INSERT",
            "events, pgwright.runs",
            catalog,
        )),
    )
}
