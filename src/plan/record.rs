//! A write's part in the ledger: its run id, and its record.

use super::draft::Draft;
use super::intent::Goal;
use super::locks;
use super::step::{Effect, Step};
use crate::error::{Error, Result};
use crate::load::Load;
use crate::name::Literal;
use crate::sql::{EarlierRun, Expr, RecordRun};
use crate::table::Lookup;

/// What a role is to be given for one of the ledger's tables.
pub(crate) fn grant(privileges: &str, table: &str, lookup: &Lookup) -> String {
    format!(
        "To allow it: GRANT USAGE ON SCHEMA pgwright TO {0}; GRANT {privileges} ON pgwright.{table} TO {0}",
        lookup.role
    )
}

/// The steps that come before all others. The last returns the report of an earlier run with this id.
///
/// They are two statements, so that the second sees the run that the first waited for.
pub(crate) fn claim(load: &Load, goal: Goal, lookup: &Lookup) -> Result<Vec<Step>> {
    if !(goal.writes() && load.is_recorded()) {
        return Ok(Vec::new());
    }
    if !lookup.ledger.runs && goal == Goal::Rows && !load.dry_run {
        return Err(Error::options(
            "a run id or a recorded run needs the ledger, and this database has none. Install it with Writer::migrate",
        ));
    }
    let Some(run_id) = load.run_id.as_deref().filter(|_| lookup.ledger.runs) else { return Ok(Vec::new()) };
    let table = lookup.name.plainly();
    let earlier = EarlierRun { table: Literal(&table), run_id: Literal(run_id) };
    Ok(vec![
        locks::advisory("wait for another run with this id", "run", &format!("{table} {run_id}"), false),
        Step::new("look for an earlier run with this id", earlier, Effect::Call).if_denied(grant(
            "SELECT, INSERT",
            "runs",
            lookup,
        )),
    ])
}

pub(super) fn record(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (load, lookup) = (draft.intent.load, &draft.lookup);
    if !(load.is_recorded() && lookup.ledger.runs) {
        return Ok(Vec::new());
    }
    let (table, report) = (draft.table.name.plainly(), draft.report().committed().json());
    let record = RecordRun {
        table: Literal(&table),
        run_id: &Expr::nullable(load.run_id.as_deref()),
        report: Literal(&report),
    };
    Ok(vec![Step::new("record the run", record, Effect::Record).if_denied(grant(
        "SELECT, INSERT",
        "runs",
        lookup,
    ))])
}
