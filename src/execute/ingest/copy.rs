//! Sends a source's rows by COPY.

use std::pin::pin;

use super::buffers::{CopyBatch, CopyBuffers};
use super::chunks::Chunks;
use super::convert::{convert_and_compare, read_only};
use super::copied::{BadRows, Copied};
use super::destinations::Destinations;
use super::keys::Keys;
use super::locate::locate;
use super::rejects;
use super::tuple_routing::TupleRouting;
use super::zone;
use crate::error::Result;
use crate::execute::progress;
use crate::execute::runner::Runner;
use crate::execute::session::Session;
use crate::plan::bulk::recheck;
use crate::plan::failure::Failure;
use crate::plan::logical::LogicalWrite;
use crate::plan::settings;
use crate::plan::staging::{Staging, UncheckedRows};

/// It is rolled back to if the server rejects a value, so that the value can still be shown.
///
/// It ends with the write. Were it released sooner, a session that waits for a streamed row would
/// wait for the whole transaction, even after the write had given way.
const SAVEPOINT: &str = "pgwright_stage";

/// Copies every row into the staging table, except those that `routing` sends to one of its
/// destinations.
pub(super) async fn copy(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    chunks: &mut Chunks<'_>,
    routing: Option<(&mut TupleRouting<'_>, &mut Destinations<'_>)>,
) -> Result<Copied, Failure> {
    session.savepoint(SAVEPOINT).await?;
    let usual_zone = zone::enter(
        session,
        settings::zone_of_rows(write.load, write.context.owner),
    )
    .await?;
    let copied = if write.load.rejects.is_some() {
        Box::pin(rejects::copy(session, write, staging, chunks)).await?
    } else {
        copy_all(runner, session, write, staging, chunks, routing).await?
    };
    let converting = convert_and_compare(session, write, staging, copied);
    let must_only_read = !runner.executes() && !write.columns.derived.is_empty();
    let copied = read_only(session, must_only_read, converting).await?;
    zone::leave(session, usual_zone).await?;
    Ok(copied)
}

/// It fails at the first row that the server refuses.
async fn copy_all(
    runner: &mut Runner<'_>,
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    chunks: &mut Chunks<'_>,
    routing: Option<(&mut TupleRouting<'_>, &mut Destinations<'_>)>,
) -> Result<Copied, Failure> {
    let (routing, mut destinations) = routing.unzip();
    let mut buffers = CopyBuffers::new(chunks, routing, Keys::new(write.bytewise_key()));
    let mut staged = 0;
    let mut read = buffers.left_out();
    let mut bytes = 0;
    let mut next = buffers.next().await?;
    while let Some(batch) = next {
        read += batch.count;
        bytes += batch.data.len() as u64;
        let sql = match batch.destination.as_ref().zip(destinations.as_mut()) {
            Some((destination, destinations)) => {
                for opened in &batch.opens {
                    destinations.make_ready(runner, opened).await?;
                }
                let sql = destinations.copy_for(destination, batch.count, batch.format);
                if let Some(job) = destinations.job_for(destination) {
                    destinations.jobs.copy(job, sql, batch.data).await?;
                    progress::staged(read, bytes);
                    next = buffers.next().await?;
                    continue;
                }
                sql
            }
            None => {
                staged += batch.count;
                staging.copy(batch.format).sql
            }
        };
        next = match send_while_reading(session, &sql, &batch, &mut buffers).await {
            Ok((stored, read_next)) => {
                recheck::copied(batch.count, stored)?;
                read_next?
            }
            Err(error) if batch.destination.is_some() => return Err(error.into()),
            Err(error) => {
                return Err(locate(
                    session,
                    error,
                    staging.entry(),
                    write.columns.sent(),
                    &batch,
                    &buffers.origins,
                    SAVEPOINT,
                )
                .await
                .into());
            }
        };
        progress::staged(read, bytes);
    }

    let CopyBuffers { origins, keys, .. } = { buffers };
    let rows = UncheckedRows {
        table: staging.table.name.clone(),
        origins,
        count: staged,
        read: Some(read),
        has_distinct_keys: write.context.is_large(staged) && keys.differ(),
    };
    Ok(Copied {
        rows,
        warnings: chunks.warnings(),
        bad: BadRows::default(),
    })
}

/// Reads and encodes the next batch while the server works on this one. Returns how many rows the
/// server stored, and that batch. The outer error is the server's.
async fn send_while_reading(
    session: Session<'_>,
    sql: &str,
    batch: &CopyBatch,
    buffers: &mut CopyBuffers<'_, '_, '_>,
) -> Result<(u64, Result<Option<CopyBatch>, Failure>)> {
    let mut sending = pin!(session.connection.copy_in(sql, &batch.data));
    let mut reading = pin!(buffers.next());
    // A COPY is never dropped half way, since that upsets a pooler.
    tokio::select! {
        biased;
        stored = &mut sending => Ok((stored?, reading.await)),
        next = &mut reading => Ok((sending.await?, next)),
    }
}
