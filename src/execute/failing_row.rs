//! Has a constraint's error name its input row.

use super::attempt::Attempt;
use super::ingest::{Ingested, Rows};
use super::runner::Runner;
use super::session::Session;
use crate::error::Error;
use crate::plan::bind::logical_write;
use crate::plan::context::Context;
use crate::plan::failing_row;
use crate::plan::failure::Failure;

const SAVEPOINT: &str = "pgwright_second_run";

/// The `attempt` must have been rolled back. If the row cannot be found, the error stays as it is.
/// The caller must then roll back further, since the search itself may have failed.
pub(super) async fn name(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    attempt: Attempt<'_>,
    rows: &Ingested,
    mut error: Error,
) -> Error {
    if let Some(search) = failing_row::parent_index(attempt.write, &error) {
        error = error.in_partition(runner.send(search).await.unwrap_or_default());
    }
    let origins = &rows.staged.origins;
    match find(runner, session, attempt, rows, &error).await {
        Ok(Some(number)) => origins.locate(error, number).at(origins.name(number)),
        Ok(None) | Err(_) => error,
    }
}

async fn find(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    attempt: Attempt<'_>,
    rows: &Ingested,
    error: &Error,
) -> Result<Option<i64>, Failure> {
    let write = attempt.write;
    if let Some(search) = failing_row::by_key(write, &rows.staged.table, error)
        && let Some(number) = runner.send(search).await?
    {
        return Ok(Some(number));
    }
    if !failing_row::can_be_followed(write, error) {
        return Ok(None);
    }

    let context = Context {
        seeks_failing_row: true,
        will_roll_back: true,
        ..write.context
    };
    let columns = write.columns.clone();
    let write = &logical_write(write.load, context, &write.catalog, write.reloads, columns)?;
    runner.send(failing_row::make_note().into()).await?;
    session.savepoint(SAVEPOINT).await?;
    let again = Attempt { write, ..attempt }
        .run(runner, Rows::Staged(rows))
        .await;
    session.undo(SAVEPOINT).await?;
    match again {
        Err(Failure::Fatal(again)) if is_same_refusal(&again, error) => {
            runner.send(failing_row::read_note()).await
        }
        _ => Ok(None),
    }
}

fn is_same_refusal(one: &Error, other: &Error) -> bool {
    let words = |error: &Error| Some(error.server()?.message.clone());
    words(one) == words(other)
}
