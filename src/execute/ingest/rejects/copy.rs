//! Sends a source's rows by COPY, and goes on past those that the server refuses.
//!
//! A refusal costs a few round trips. So the rows that the source has doubts about take another way,
//! through the [`sieve`].

use std::ops::Range;

use bytes::Bytes;

use super::sieve;
use crate::driver::Encoded;
use crate::error::Result;
use crate::execute::ingest::chunks::Chunks;
use crate::execute::ingest::copied::{BadRows, Copied};
use crate::execute::ingest::fields::{self, BINARY_HEADER, BINARY_TRAILER};
use crate::execute::ingest::keys::Keys;
use crate::execute::ingest::locate::refused_at;
use crate::execute::progress;
use crate::execute::session::Session;
use crate::plan::failure::Failure;
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::rejects::Fault;
use crate::plan::staging::{Staging, UncheckedRows};
use crate::source::feed::{Chunk, CopyFormat};
use crate::sql::Expr;
use crate::sql::rejects::ShowRow;
use crate::table::Column;

const SAVEPOINT: &str = "pgwright_rows";
/// Each COPY is a subtransaction, and other sessions slow down once there are over 64.
const COPY_BYTES: usize = 8 << 20;
const FIRST_COPY_BYTES: usize = 256 << 10;
const DOUBTFUL_BYTES: usize = 1 << 20;
const FEWEST_ROWS_AFTER_A_FAULT: usize = 32;

/// Copies the rows to the table that the source fills. They are still to be converted.
pub(in crate::execute::ingest) async fn copy(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    chunks: &mut Chunks<'_>,
) -> Result<Copied, Failure> {
    let mut sender = Sender {
        session,
        write,
        staging,
        origins: RowOrigins::default(),
        keys: Keys::new(write.bytewise_key()),
        bad: BadRows::default(),
        format: CopyFormat::Binary,
        data: Vec::new(),
        rows: Vec::new(),
        doubtful: Vec::new(),
    };
    let mut read = 0;
    let mut bytes = 0;
    while let Some(chunk) = chunks.next().await? {
        if chunk.format != sender.format {
            sender.send().await?;
            sender.format = chunk.format;
        }
        read += (chunk.places.len() + chunk.rejects.len()) as u64;
        bytes += chunk.data.len();
        sender.add(chunk);
        // The first are small, so that the server starts soon.
        if sender.data.len() >= (bytes / 4).clamp(FIRST_COPY_BYTES, COPY_BYTES) {
            sender.send().await?;
        }
        if sender.doubtful.len() >= DOUBTFUL_BYTES {
            sender.send_doubtful().await?;
        }
        sender.check_limit()?;
        progress::staged(read, bytes as u64);
    }
    sender.send().await?;
    sender.send_doubtful().await?;
    Ok(Copied {
        rows: UncheckedRows {
            table: staging.table.name.clone(),
            origins: sender.origins,
            count: read,
            read: Some(read),
            has_distinct_keys: write.context.is_large(read) && sender.keys.differ(),
        },
        warnings: chunks.warnings(),
        bad: sender.bad,
    })
}

struct Sender<'a> {
    session: Session<'a>,
    write: &'a LogicalWrite<'a>,
    staging: &'a Staging,
    origins: RowOrigins,
    keys: Keys,
    bad: BadRows,
    /// The rows that wait for the next COPY, each with its number in front.
    format: CopyFormat,
    data: Vec<u8>,
    /// Where each starts in `data`, and its number.
    rows: Vec<(usize, i64)>,
    /// Those that wait for the sieve, in the text format.
    doubtful: Vec<u8>,
}

impl Sender<'_> {
    fn add(&mut self, mut chunk: Chunk) {
        self.bad.unread.append(&mut chunk.rejects);
        let mut doubtful = chunk.doubtful.iter().peekable();
        for (position, (row, place)) in chunk.rows().zip(&chunk.places).enumerate() {
            let number = self.origins.number(&chunk.origin, *place);
            if doubtful.next_if_eq(&&position).is_some() {
                fields::put_numbered(&mut self.doubtful, row, number, CopyFormat::Text);
            } else {
                self.keys.add(row, self.format);
                self.rows.push((self.data.len(), number));
                fields::put_numbered(&mut self.data, row, number, self.format);
            }
        }
    }

    fn check_limit(&mut self) -> Result<()> {
        self.bad.check(self.write.load, None, &self.origins)
    }

    async fn send_doubtful(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.doubtful);
        let count = memchr::memchr_iter(b'\n', &rows).count();
        if count == 0 {
            return Ok(());
        }
        let faults =
            sieve::stage_doubtful(self.session, self.write, self.staging, rows.into()).await?;
        if faults.len() < count {
            // The keys of those that have passed were never seen.
            self.keys = Keys::new(None);
        }
        self.bad.faults.extend(faults);
        Ok(())
    }

    /// After a fault it sends only about as many rows as came before that, since another is likely.
    async fn send(&mut self) -> Result<()> {
        let session = self.session;
        let mut from = 0;
        let mut length = self.rows.len();
        while from < self.rows.len() {
            let to = self.rows.len().min(from + length);
            session.savepoint(SAVEPOINT).await?;
            let Err(error) = self.copy(from..to).await else {
                session.release(SAVEPOINT).await?;
                from = to;
                length *= 2;
                continue;
            };
            let refused = refused_at(&error, self.staging.entry(), self.write.columns.sent());
            let Some((line @ 1.., Some((_, column)))) = refused else {
                return Err(error);
            };
            let at = from + line - 1;
            session.undo(SAVEPOINT).await?;
            if at > from {
                self.copy(from..at).await?;
            }
            let why = error.server().map_or("", |server| &server.message);
            let fault = Fault {
                number: self.rows[at].1,
                reason: format!("column {}: {why}", column.name),
                raw: self.values(at).await?,
            };
            self.bad.faults.push(fault);
            self.check_limit()?;
            from = at + 1;
            length = FEWEST_ROWS_AFTER_A_FAULT.max(2 * line);
        }
        self.data.clear();
        self.rows.clear();
        Ok(())
    }

    async fn copy(&self, rows: Range<usize>) -> Result<u64> {
        let data = self.bytes(rows);
        let data = match self.format {
            CopyFormat::Binary => [BINARY_HEADER, data, BINARY_TRAILER].concat(),
            CopyFormat::Text => data.to_vec(),
        };
        let copy = self.staging.copy(self.format);
        self.session
            .connection
            .copy_in(copy.sql(), &Bytes::from(data))
            .await
    }

    fn bytes(&self, rows: Range<usize>) -> &[u8] {
        let start = |row: usize| {
            self.rows
                .get(row)
                .map_or(self.data.len(), |(start, _)| *start)
        };
        &self.data[start(rows.start)..start(rows.end)]
    }

    /// The row at this position as a JSON object. The server reads binary values without the modifiers
    /// and domains that may have refused them. If it still cannot, there is none.
    async fn values(&self, at: usize) -> Result<Option<String>> {
        let row = self.bytes(at..at + 1);
        // The row's number is its first field.
        let columns = (1..).zip(self.write.columns.sent());
        if self.format == CopyFormat::Text {
            let member = |(field, column): (usize, &Column)| {
                (
                    column.name.as_str().to_owned(),
                    fields::text_field(row, field).into(),
                )
            };
            return Ok(Some(
                serde_json::Value::Object(columns.map(member).collect()).to_string(),
            ));
        }
        let value = |(field, column): (usize, &Column)| {
            let value = fields::binary_field(row, field)?;
            if column.traits.string && value.contains(&0) {
                return Some(
                    String::from_utf8_lossy(value)
                        .replace('\0', "\\0")
                        .into_bytes(),
                );
            }
            Some(value.to_vec())
        };
        let values = Vec::from_iter(columns.clone().map(value));
        let values = Vec::from_iter(values.iter().map(|value| value.as_deref().map(Encoded)));
        let types = columns.clone().map(|(_, column)| column.ty.base().clone());
        let params = Vec::from_iter(values.iter().map(|value| value as _).zip(types));
        let names = &Vec::from_iter(columns.map(|(_, column)| Expr::literal(column.name.as_str())));
        let show = ShowRow { names }.to_string();
        let session = self.session;
        let shown = session
            .after_savepoint(SAVEPOINT, session.connection.query_one(&show, &params))
            .await?;
        session.undo(SAVEPOINT).await?;
        Ok(shown.and_then(|row| row.get(0)).ok())
    }
}
