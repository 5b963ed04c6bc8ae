//! Runs the checks on the staged rows.

use crate::execute::runner::Runner;
use crate::plan::checks::{self, KeyFacts};
use crate::plan::context::Task;
use crate::plan::failure::Failure;
use crate::plan::guards;
use crate::plan::logical::LogicalWrite;
use crate::plan::staging::{Counterpart, StagedRows, UncheckedRows};
use crate::plan::topology::Topology;

/// Refuses the rows that the write cannot take, and removes those that lose to a duplicate.
pub(super) async fn check(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    rows: UncheckedRows,
) -> Result<StagedRows, Failure> {
    let mut keys = KeyFacts::default();
    if write.context.task == Task::Write {
        if let Some(read) = rows.read {
            guards::min_rows(write.load, read)?;
        }
        let placeable = Topology::of(write).check_rows(write, &rows);
        keys = runner
            .send(placeable.then(checks::input(write, &rows)))
            .await?;
    }
    let skipped = runner
        .send(checks::deduplicate(write, &rows.table, &keys))
        .await?;
    Ok(StagedRows {
        table: rows.table,
        origins: rows.origins,
        count: rows.count - skipped,
        skipped,
        rejected: None,
        read: rows.read,
        has_null: keys.has_null,
        may_repeat_keys: keys.may_repeat,
        bound: None,
        counterpart: Counterpart::Scope,
    })
}
