//! A write's part in the ledger: its run id, its record and its events.

use super::draft::Draft;
use super::intent::Goal;
use super::locks;
use super::step::{Effect, Fact, Step};
use crate::error::{Error, Result};
use crate::report::PartitionValues;
use crate::request::load::Load;
use crate::sql::{AddEvents, EarlierRun, Expr, RecordRun, Subscribed};
use crate::syntax::name::Literal;
use crate::table::CatalogSnapshot;

/// What a role is to be given for one of the ledger's tables.
pub(crate) fn grant(privileges: &str, table: &str, lookup: &CatalogSnapshot) -> String {
    format!(
        "To allow it: GRANT USAGE ON SCHEMA pgwright TO {0}; GRANT {privileges} ON pgwright.{table} TO {0}",
        lookup.role
    )
}

/// The steps that come before all others. The last returns the report of an earlier run with this id.
///
/// They are two statements, so that the second sees the run that the first waited for.
pub(crate) fn claim(
    load: &Load,
    goal: Goal,
    dry_run: bool,
    lookup: &CatalogSnapshot,
) -> Result<Vec<Step>> {
    if !(goal.writes() && load.is_recorded()) {
        return Ok(Vec::new());
    }
    if !lookup.ledger.runs && goal == Goal::Rows && !dry_run {
        return Err(Error::invalid_options(
            "a run id or a recorded run needs the ledger, and this database has none. Install it with Writer::migrate",
        ));
    }
    let Some(run_id) = load.run_id.as_deref().filter(|_| lookup.ledger.runs) else {
        return Ok(Vec::new());
    };
    let table = lookup.name.plainly();
    let earlier = EarlierRun {
        table: Literal(&table),
        run_id: Literal(run_id),
    };
    Ok(vec![
        locks::advisory(
            "wait for another run with this id",
            "run",
            &format!("{table} {run_id}"),
            false,
        ),
        Step::new(
            "look for an earlier run with this id",
            earlier,
            Effect::Call,
        )
        .if_denied(grant("SELECT, INSERT", "runs", lookup)),
    ])
}

/// Runs under the table's lock, which a new subscriber waits for.
pub(super) fn subscribers(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let tables =
        &[&draft.table.name, draft.table.lock_name()].map(|table| Expr::literal(&table.plainly()));
    let step = Step::new(
        "see whether the table has subscribers",
        Subscribed { tables },
        Effect::Learn(Fact::Subscribed),
    );
    let step = step.if_denied(grant("SELECT", "subscriptions", &draft.lookup));
    Ok(draft
        .lookup
        .ledger
        .events
        .then_some(step)
        .into_iter()
        .collect())
}

pub(super) fn record(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let table = draft.table.name.plainly();
    let subscribed = draft.found.subscribed.contains(&table) && !draft.is_script();
    if let Some(unaware) = draft
        .found
        .subscribed
        .iter()
        .find(|name| **name != table || draft.is_script())
    {
        let warning = format!(
            "the subscribers of {unaware} get no event from a script, or from a write to one of its partitions"
        );
        draft.done.warnings.push(warning);
    }
    let (load, lookup) = (draft.intent.load, &draft.lookup);
    let written = draft.done.partitions.keys();
    let mut steps: Vec<Step> = subscribed
        .then(|| events(lookup, written, None))
        .flatten()
        .into_iter()
        .collect();
    let report = draft.report().committed();
    if (load.is_recorded() && draft.intent.context.goal.writes() && lookup.ledger.runs)
        || !steps.is_empty()
    {
        let record = RecordRun {
            table: Literal(&table),
            run_id: &Expr::nullable(report.run_id()),
            report: Literal(&report.json()),
        };
        steps.push(
            Step::new("record the run", record, Effect::Record).if_denied(grant(
                "SELECT, INSERT",
                "runs",
                lookup,
            )),
        );
    }
    Ok(steps)
}

/// Adds an event for each of these partitions, given by values and ends, and each subscriber or just one.
pub(crate) fn events<'p>(
    lookup: &CatalogSnapshot,
    partitions: impl Iterator<Item = &'p (PartitionValues, PartitionValues)>,
    subscriber: Option<&str>,
) -> Option<Step> {
    let pair = |(values, ends): &(PartitionValues, PartitionValues)| {
        Expr::array([values, ends].map(|part| Expr::literal(&part.json())))
    };
    let partitions = &partitions.map(pair).collect::<Vec<_>>();
    let add = AddEvents {
        table: Literal(&lookup.name.plainly()),
        partitions,
        subscriber: subscriber.map(Literal),
    };
    let step = Step::new("tell the table's subscribers", add, Effect::Call).if_denied(grant(
        "INSERT",
        "events, pgwright.runs",
        lookup,
    ));
    (!partitions.is_empty()).then_some(step)
}
