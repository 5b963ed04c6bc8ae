//! Sends a source's rows by COPY, and says where a rejected value came from.

use std::collections::BTreeMap;
use std::pin::pin;

use bytes::{BufMut, Bytes};
use futures_util::SinkExt;
use postgres_types::Type;

use super::packer::{Packer, Parcel, Places};
use super::router::{binary_field, text_field};
use super::session::Session;
use crate::error::{Error, ErrorKind, Result, Retry};
use crate::name::{Ident, TableName};
use crate::plan::aside::{self, Destination, Side};
use crate::plan::{Draft, locks, straight};
use crate::source::feed::CopyFormat;
use crate::source::shown;
use crate::sql::CopyIn;
use crate::table::Column;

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
        let (mut sending, mut packing) =
            (pin!(send(session, table, columns, &parcel)), Box::pin(packer.next()));
        let (sent, packed) = tokio::select! {
            biased;
            sent = &mut sending => (sent, None),
            packed = &mut packing => (sending.await, Some(packed)),
        };
        if let Err(error) = sent {
            drop(packing);
            let columns = fit.raw.as_ref().unwrap_or(&fit.input);
            return Err(locate(session, error, staging, columns, &parcel, &packer.places, savepoint).await);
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
    if destination.joins.is_none() {
        if earlier.iter().all(|earlier| earlier.joins.is_some()) {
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
    let Some(lock) = locks::for_creating(draft)? else { return Ok(()) };
    session.run(&[lock]).await?;
    let now = session.look_up(&draft.intent.load.target).await?;
    if now.table.is_some_and(|table| table.tree.oids() == draft.table.tree.oids()) {
        return Ok(());
    }
    Err(Error::conflict(
        Retry::Alone,
        format!("{} gained a partition. Try again", draft.table.name.plainly()),
    ))
}

async fn send(session: &Session<'_>, table: &TableName, columns: &[Ident], parcel: &Parcel) -> Result<()> {
    let sql = CopyIn { table, columns, binary: parcel.format == CopyFormat::Binary }.to_string();
    let mut sink = pin!(session.client.copy_in::<_, Bytes>(&sql).await?);
    // The server holds a whole message before it reads any of it.
    for start in (0..parcel.data.len()).step_by(1 << 16) {
        sink.feed(parcel.data.slice(start..parcel.data.len().min(start + (1 << 16)))).await?;
    }
    sink.finish().await?;
    Ok(())
}

/// Restates the server's refusal of a value in terms of the source.
async fn locate(
    session: &Session<'_>,
    error: Error,
    table: &TableName,
    columns: &[Column],
    parcel: &Parcel,
    places: &Places,
    savepoint: &str,
) -> Error {
    let about_a_value = matches!(error.kind(), ErrorKind::Database | ErrorKind::Constraint)
        && !error.in_class("53")
        && !error.in_class("57");
    // Such as `COPY t, line 3, column c: "x"`, in the server's language.
    let context = error.server().and_then(|server| server.where_()?.split_once(table.name.as_str()));
    let Some((_, context)) = context.filter(|_| about_a_value) else { return error };
    let context = context.trim_start_matches(|c: char| !c.is_ascii_digit());
    let rest = context.trim_start_matches(|c: char| c.is_ascii_digit());
    let line = context[..context.len() - rest.len()].parse::<usize>().unwrap_or_default();
    let Some(&(start, number)) = parcel.rows.get(line.wrapping_sub(1)) else { return error };

    let mut place = places.name(number);
    let named = rest.trim_start_matches([',', ' ']).split_once(' ').map_or("", |(_, name)| name);
    let candidates = columns.iter().enumerate().filter(|(_, column)| named.starts_with(column.name.as_str()));
    let Some((at, column)) = candidates.max_by_key(|(_, column)| column.name.as_str().len()) else {
        return error.advise(ErrorKind::InvalidInput, "Correct the row").at(place);
    };
    place = format!("{place}, column {}", column.name);
    let row = &parcel.data[start..];
    let value = match parcel.format {
        CopyFormat::Text => text_field(row, at + 1),
        CopyFormat::Binary => binary_text(session, binary_field(row, at + 1), column, savepoint).await,
    };
    let message = match value.as_deref().map(shown) {
        Some(value) if error.to_string().contains(&value) => format!("{place}: {error}"),
        value => format!(
            "{place}: {} does not fit {}: {error}",
            value.as_deref().unwrap_or("the value"),
            column.ty.name
        ),
    };
    error.restated(ErrorKind::InvalidInput, message)
}

/// The text of a binary value. The server reads it without the modifier or domain that refused it.
async fn binary_text(
    session: &Session<'_>,
    field: Option<&[u8]>,
    column: &Column,
    savepoint: &str,
) -> Option<String> {
    let (field, base) = (field?, column.ty.base());
    let is_text = matches!(*base, Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::JSON | Type::JSONB)
        || matches!(base.kind(), postgres_types::Kind::Enum(_));
    if is_text {
        return Some(
            String::from_utf8_lossy(&field[usize::from(*base == Type::JSONB).min(field.len())..])
                .into_owned(),
        );
    }
    session.undo(savepoint).await.ok()?;
    let row = session
        .client
        .query_typed_one(crate::sql::fixed!("stage/show.sql"), &[(&Encoded(field), base.clone())])
        .await;
    row.ok()?.try_get(0).ok()
}

/// A value that is in the binary format already.
#[derive(Debug)]
pub(super) struct Encoded<'a>(pub &'a [u8]);

impl postgres_types::ToSql for Encoded<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut bytes::BytesMut,
    ) -> Result<postgres_types::IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.put_slice(self.0);
        Ok(postgres_types::IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    postgres_types::to_sql_checked!();
}
