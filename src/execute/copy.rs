//! Sends a source's rows by COPY.

use std::collections::BTreeMap;
use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;

use super::locate::locate;
use super::packer::{Packer, Parcel};
use super::session::Session;
use crate::error::{Error, Result, Retry};
use crate::plan::aside::{self, Destination, Side};
use crate::plan::{Draft, locks, straight};
use crate::source::feed::CopyFormat;
use crate::sql::CopyIn;
use crate::syntax::name::{Ident, TableName};

/// Sends every parcel, and returns how many rows went to `staging`, and the side tables with the rest.
/// `savepoint` is rolled back to if the server rejects a value.
pub(super) async fn copy(
    session: &mut Session<'_>,
    draft: &Draft<'_>,
    packer: &mut Packer<'_>,
    staging: &TableName,
    savepoint: &str,
) -> Result<(u64, Vec<Side>)> {
    let fit = &draft.intent.fit;
    let (mut sides, mut staged, mut count, mut bytes) = (BTreeMap::<usize, Side>::new(), 0, 0, 0);
    let mut next = packer.next().await?;
    while let Some(parcel) = next {
        let (table, columns) = match &parcel.side {
            None => {
                staged += parcel.count;
                (staging, &[][..])
            }
            Some((at, destination)) => {
                if !sides.contains_key(at) {
                    let earlier: Vec<_> = sides.values().map(|side| &side.destination).collect();
                    let side = open(session, draft, destination, &earlier).await?;
                    sides.insert(*at, side);
                }
                let side = sides.get_mut(at).expect("it was just made");
                side.rows += parcel.count;
                (&side.table, &fit.stored[..])
            }
        };
        // The next parcel is read and encoded while the server works on this one. A COPY is never
        // dropped half way, since that upsets a pooler.
        let (mut sending, mut packing) = (
            pin!(send(session, table, columns, &parcel)),
            Box::pin(packer.next()),
        );
        let (sent, packed) = tokio::select! {
            biased;
            sent = &mut sending => (sent, None),
            packed = &mut packing => (sending.await, Some(packed)),
        };
        if let Err(error) = sent {
            drop(packing);
            let columns = fit.raw.as_ref().unwrap_or(&fit.input);
            return Err(locate(
                session,
                error,
                staging,
                columns,
                &parcel,
                &packer.places,
                savepoint,
            )
            .await);
        }
        count += parcel.count;
        bytes += parcel.data.len() as u64;
        super::progress::staged(count, bytes);
        next = match packed {
            Some(packed) => packed?,
            None => packing.await?,
        };
    }
    Ok((staged, sides.into_values().collect()))
}

/// Makes the place for the rows of `destination` ready.
async fn open(
    session: &mut Session<'_>,
    draft: &Draft<'_>,
    destination: &Destination,
    earlier: &[&Destination],
) -> Result<Side> {
    let (mut side, create) = aside::side(draft, destination.clone());
    if destination.joins().is_none() {
        if earlier.iter().all(|earlier| earlier.joins().is_some()) {
            join_creators(session, draft).await?;
        }
        return session.run(create.as_slice()).await.map(|()| side);
    }
    let steps = straight::open(draft, destination, earlier)?;
    for answer in session.send(&steps.iter().collect::<Vec<_>>()).await {
        side.deleted += answer?.count;
    }
    Ok(side)
}

/// The rows were sorted by the partitions as they were, so nobody may have added one before this lock.
async fn join_creators(session: &mut Session<'_>, draft: &Draft<'_>) -> Result<()> {
    let Some(lock) = locks::for_creating(draft)? else {
        return Ok(());
    };
    session.run(&[lock]).await?;
    let now = session.look_up(&draft.intent.load.target).await?;
    if now
        .table
        .is_some_and(|table| table.tree.oids() == draft.table.tree.oids())
    {
        return Ok(());
    }
    Err(Error::conflict(
        Retry::Alone,
        format!(
            "{} gained a partition. Try again",
            draft.table.name.plainly()
        ),
    ))
}

async fn send(
    session: &Session<'_>,
    table: &TableName,
    columns: &[Ident],
    parcel: &Parcel,
) -> Result<()> {
    let sql = CopyIn {
        table,
        columns,
        binary: parcel.format == CopyFormat::Binary,
    }
    .to_string();
    let mut sink = pin!(session.client.copy_in::<_, Bytes>(&sql).await?);
    // The server holds a whole message before it reads any of it.
    for start in (0..parcel.data.len()).step_by(1 << 16) {
        sink.feed(
            parcel
                .data
                .slice(start..parcel.data.len().min(start + (1 << 16))),
        )
        .await?;
    }
    sink.finish().await?;
    Ok(())
}
