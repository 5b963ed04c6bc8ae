//! Stages the rows of a write that sets its bad ones aside.

mod copy;
mod sieve;

use postgres_types::Type;

pub(super) use copy::copy;
pub(super) use sieve::convert;

use super::chunks::Chunks;
use super::copied::Copied;
use crate::catalog;
use crate::error::{OptionName, Result};
use crate::execute::runner::Runner;
use crate::execute::session::Session;
use crate::execute::{probe, progress};
use crate::plan::failure::Failure;
use crate::plan::locks;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::rejects::verdicts::Judge;
use crate::plan::rejects::{self, table};
use crate::plan::step::Step;
use crate::source::feed::Reject;
use crate::syntax::name::GivenName;

/// Takes the other bad rows out of the staged ones, and adds them all to the table of rejects. Returns
/// how many they are.
pub(super) async fn set_aside(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    table: &str,
    copied: &mut Copied,
    chunks: Option<&mut Chunks<'_>>,
) -> Result<u64, Failure> {
    let (name, insert) = make_table(runner, session, write, table).await?;
    let mut bad = std::mem::take(&mut copied.bad);
    let rows = &mut copied.rows;
    bad.check(write.load, rows.read, &rows.origins)?;
    let constraints = if write.creates() {
        probe::constraints(session, &write.columns.definitions).await?
    } else {
        catalog::constraints(session.connection, &write.table().name).await?
    };
    let judge = Judge {
        write,
        staging: &rows.table,
        constraints: &constraints,
        limit: rejects::most(write.load, rows.read) + 1,
    };
    bad.faults.extend(runner.send(judge.take_out()).await?);
    loop {
        bad.check(write.load, rows.read, &rows.origins)?;
        let orphans = runner.send(judge.take_out_orphans()).await?;
        if orphans.is_empty() {
            break;
        }
        bad.faults.extend(orphans);
    }

    let mut all = bad.placed(&rows.origins);
    rows.count = rows.read.unwrap_or_default() - all.len() as u64;
    copied.warnings.extend(rejects::warning(write, &name, &all));
    runner.list([insert.clone()]);
    if runner.executes() && !all.is_empty() {
        progress::phase("set the bad rows aside");
        if let Some(chunks) = chunks {
            let places = all.iter().map(|reject| reject.place.clone()).collect();
            for (reject, original) in all.iter_mut().zip(chunks.originals(places).await?) {
                reject.raw = original.or(reject.raw.take());
            }
        }
        store(session, write, &insert, &all)
            .await
            .map_err(|error| error.at(&name))?;
    }
    Ok(all.len() as u64)
}

/// Returns its full name, and the step that adds to it.
async fn make_table(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    name: &str,
) -> Result<(String, Step), Failure> {
    let given = GivenName::parse(name).map_err(|error| error.at(OptionName::Rejects.flag()))?;
    let mut found = catalog::look_up(session.connection, &given, false).await?;
    if found.table.is_none() {
        // Writes to other tables may share it.
        runner.send(locks::exclusive(&found.name).into()).await?;
        found = catalog::look_up(session.connection, &given, false).await?;
    }
    runner
        .send(Program::of(table::create(write, &found)?))
        .await?;
    Ok((found.name.plainly(), table::insert(&found)?))
}

async fn store(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    insert: &Step,
    all: &[Reject],
) -> Result<()> {
    /// Keeps each message to the server small.
    const AT_ONCE: usize = 20_000;
    let without_nul = |text: &String| text.replace('\0', "\\0");
    let table = write.table().name.plainly();
    for rejects in all.chunks(AT_ONCE) {
        let files = Vec::from_iter(rejects.iter().map(|reject| &reject.place.file));
        let lines = Vec::from_iter(
            rejects
                .iter()
                .map(|reject| reject.place.number.cast_signed()),
        );
        let raws = Vec::from_iter(
            rejects
                .iter()
                .map(|reject| reject.raw.as_ref().map(without_nul)),
        );
        let reasons = Vec::from_iter(rejects.iter().map(|reject| without_nul(&reject.reason)));
        let params = [
            (&table as _, Type::TEXT),
            (&write.load.run_id as _, Type::TEXT),
            (&files as _, Type::TEXT_ARRAY),
            (&lines as _, Type::INT8_ARRAY),
            (&raws as _, Type::TEXT_ARRAY),
            (&reasons as _, Type::TEXT_ARRAY),
        ];
        session.connection.execute(insert.sql(), &params).await?;
    }
    Ok(())
}
