//! Sends a source's chunks to a table by COPY, and says where a rejected value came from.

use std::pin::pin;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use futures_util::SinkExt;
use postgres_types::Type;

use super::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::name::TableName;
use crate::source::feed::{Chunk, CopyFormat, Feed, Origin};
use crate::source::shown;
use crate::sql::CopyIn;
use crate::table::Column;

/// The server reports a bad row only when its COPY ends, so a long input is cut into many.
const COPY_BYTES: usize = 4 << 20;
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// A staged row's number is its origin's position, and in these low bits its place there.
const PLACE_BITS: u32 = 40;

/// Tells from a staged row's number where it came from.
#[derive(Default)]
pub(super) struct Places {
    origins: Vec<Arc<Origin>>,
    last: i64,
}

impl Places {
    pub fn name(&self, number: i64) -> String {
        let place = number.unsigned_abs() & ((1 << PLACE_BITS) - 1);
        self.origins
            .get((number >> PLACE_BITS) as usize)
            .map_or_else(|| format!("row {place}"), |origin| origin.place(place))
    }

    /// The number of the next row. Numbers only rise, because they also order the rows.
    fn number(&mut self, origin: &Arc<Origin>, place: u64) -> i64 {
        if !self.origins.last().is_some_and(|last| Arc::ptr_eq(last, origin)) {
            self.origins.push(Arc::clone(origin));
        }
        self.last = (self.last + 1).max((self.origins.len() as i64 - 1) << PLACE_BITS | place as i64);
        self.last
    }
}

/// The rows of one COPY, each with its number in front.
struct Parcel {
    format: CopyFormat,
    data: Bytes,
    /// For each row, where it starts in `data`, and its number.
    rows: Vec<(usize, i64)>,
}

struct Packer<'a> {
    feed: &'a mut dyn Feed,
    places: Places,
    /// A chunk that did not go with the last parcel.
    held: Option<Chunk>,
    ended: bool,
}

impl Packer<'_> {
    async fn next(&mut self) -> Result<Option<Parcel>> {
        let (mut data, mut rows, mut format) = (Vec::new(), Vec::new(), None);
        while data.len() < COPY_BYTES && !self.ended {
            let chunk = match self.held.take() {
                Some(chunk) => Some(chunk),
                None => self.feed.next().await?,
            };
            self.ended = chunk.is_none();
            match chunk {
                Some(chunk) if *format.get_or_insert(chunk.format) == chunk.format => {
                    self.pack(&chunk, &mut data, &mut rows)
                }
                other => {
                    self.held = other;
                    break;
                }
            }
        }
        if format == Some(CopyFormat::Binary) {
            data.put_i16(-1);
        }
        Ok(format.map(|format| Parcel { format, data: data.into(), rows }))
    }

    fn pack(&mut self, chunk: &Chunk, data: &mut Vec<u8>, rows: &mut Vec<(usize, i64)>) {
        data.reserve(chunk.data.len() + 16 * chunk.ends.len());
        if data.is_empty() && chunk.format == CopyFormat::Binary {
            data.put_slice(BINARY_HEADER);
        }
        let mut start = 0;
        for (&end, &place) in chunk.ends.iter().zip(&chunk.places) {
            let (row, number) = (&chunk.data[start..end], self.places.number(&chunk.origin, place));
            rows.push((data.len(), number));
            if chunk.format == CopyFormat::Binary {
                data.put_i16(i16::from_be_bytes([row[0], row[1]]) + 1);
                data.put_i32(8);
                data.put_i64(number);
                data.put_slice(&row[2..]);
            } else {
                data.put_slice(format!("{number}\t").as_bytes());
                data.put_slice(row);
            }
            start = end;
        }
    }
}

/// Copies all of a started feed into `table`, which has these `columns` after the row's number.
/// `savepoint` is rolled back to if the server rejects a value.
pub(super) async fn copy(
    session: &Session<'_>,
    feed: &mut dyn Feed,
    table: &TableName,
    columns: &[Column],
    savepoint: &str,
) -> Result<(u64, Places)> {
    let mut packer = Packer { feed, places: Places::default(), held: None, ended: false };
    let (mut next, mut count, mut bytes) = (packer.next().await?, 0, 0);
    while let Some(parcel) = next {
        // The next parcel is read and encoded while the server works on this one. A COPY is never
        // dropped half way, since that upsets a pooler.
        let (mut sending, mut packing) = (pin!(send(session, table, &parcel)), Box::pin(packer.next()));
        let (sent, packed) = tokio::select! {
            sent = &mut sending => (sent, None),
            packed = &mut packing => (sending.await, Some(packed)),
        };
        if let Err(error) = sent {
            drop(packing);
            return Err(locate(session, error, table, columns, &parcel, &packer.places, savepoint).await);
        }
        count += parcel.rows.len() as u64;
        bytes += parcel.data.len() as u64;
        super::progress::staged(count, bytes);
        next = match packed {
            Some(packed) => packed?,
            None => packing.await?,
        };
    }
    Ok((count, packer.places))
}

async fn send(session: &Session<'_>, table: &TableName, parcel: &Parcel) -> Result<()> {
    let sql = CopyIn { table, binary: parcel.format == CopyFormat::Binary }.to_string();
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

fn text_field(row: &[u8], position: usize) -> Option<String> {
    let field =
        row.split(|byte| matches!(byte, b'\t' | b'\n')).nth(position).filter(|field| *field != b"\\N")?;
    let unescaped = |part: &str| part.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r");
    Some(String::from_utf8_lossy(field).split("\\\\").map(unescaped).collect::<Vec<_>>().join("\\"))
}

fn binary_field(row: &[u8], position: usize) -> Option<&[u8]> {
    let mut rest = row.get(2..)?;
    let mut fields = std::iter::from_fn(|| {
        let (length, after) = rest.split_first_chunk()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (field, after) = after.split_at_checked(length.unwrap_or(0))?;
        rest = after;
        Some(length.map(|_| field))
    });
    fields.nth(position)?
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
struct Encoded<'a>(&'a [u8]);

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
