//! Gathers a source's rows into COPY-sized batches: for the staging table, or each for a
//! destination of its own.

use std::collections::VecDeque;

use bytes::{BufMut, Bytes};

use super::chunks::Chunks;
use super::fields::{BINARY_HEADER, BINARY_TRAILER, put_numbered};
use super::keys::Keys;
use super::order;
use super::tuple_routing::{Destination, STAGING, TupleRouting};
use crate::plan::chooser::RowOrder;
use crate::plan::failure::Failure;
use crate::plan::origins::RowOrigins;
use crate::report::Method;
use crate::source::feed::{Chunk, CopyFormat};

/// The server reports a bad row only when its COPY ends, so a long input is cut into many. Each may
/// leave some pages unused, so they are not small.
const COPY_BYTES: usize = 4 << 20;
/// The most that waits for all tables together.
pub(super) const HELD_BYTES: usize = 32 << 20;

/// The rows of one COPY.
pub(super) struct CopyBatch {
    /// `None` for the staging table, whose rows have their number in front.
    pub destination: Option<Destination>,
    /// The destinations that get their first rows with this batch.
    pub opens: Vec<Destination>,
    pub format: CopyFormat,
    pub data: Bytes,
    pub count: u64,
    /// For each staged row, where it starts in `data`, and its number.
    pub rows: Vec<(usize, i64)>,
}

/// The rows that wait for one table.
#[derive(Default)]
struct Buffer {
    destination: Option<Destination>,
    opens: Vec<Destination>,
    /// `None` while it is empty.
    format: Option<CopyFormat>,
    data: Vec<u8>,
    count: u64,
    rows: Vec<(usize, i64)>,
}

pub(super) struct CopyBuffers<'s, 'c, 'r> {
    chunks: &'s mut Chunks<'c>,
    routing: Option<&'s mut TupleRouting<'r>>,
    pub origins: RowOrigins,
    pub keys: Keys,
    /// How large the next batch gets. The first are small, so that the server starts soon.
    batch_bytes: usize,
    buffers: Vec<Buffer>,
    /// Batches that had to end because the format changed.
    ready: VecDeque<CopyBatch>,
    has_ended: bool,
}

impl<'s, 'c, 'r> CopyBuffers<'s, 'c, 'r> {
    pub fn new(
        chunks: &'s mut Chunks<'c>,
        routing: Option<&'s mut TupleRouting<'r>>,
        keys: Keys,
    ) -> Self {
        Self {
            chunks,
            routing,
            origins: RowOrigins::default(),
            keys,
            batch_bytes: COPY_BYTES / 16,
            buffers: vec![Buffer::default()],
            ready: VecDeque::new(),
            has_ended: false,
        }
    }

    /// How many rows are not sent, because the table has them already.
    pub fn left_out(&self) -> u64 {
        self.chunks.left_out()
    }

    pub async fn next(&mut self) -> Result<Option<CopyBatch>, Failure> {
        let order = self.routing.as_ref().map(|routing| routing.order);
        let may_cut = order != Some(RowOrder::OneCopy);
        while self.ready.is_empty() {
            let sizes = self.buffers.iter().map(|buffer| buffer.data.len());
            let (size, fullest) = sizes.clone().zip(0..).max().unwrap_or_default();
            let is_full = size >= self.batch_bytes || sizes.sum::<usize>() >= HELD_BYTES;
            if self.has_ended || (is_full && may_cut) {
                self.batch_bytes = COPY_BYTES.min(self.batch_bytes / 4 * 5);
                return Ok(self.seal(fullest));
            }
            match (self.chunks.next().await?, &mut self.routing) {
                (Some(chunk), Some(routing)) => {
                    let chunk = routing.admit(chunk).await?;
                    self.add(&chunk)?;
                }
                (Some(chunk), None) => self.add(&chunk)?,
                (None, _) => self.has_ended = true,
            }
            // The COPY that is under way shares this task.
            tokio::task::yield_now().await;
        }
        Ok(self.ready.pop_front())
    }

    /// Empties a buffer into a batch, unless it is empty already.
    fn seal(&mut self, at: usize) -> Option<CopyBatch> {
        let format = self.buffers[at].format?;
        let emptied = Buffer {
            destination: self.buffers[at].destination.clone(),
            ..Buffer::default()
        };
        let Buffer {
            destination,
            opens,
            mut data,
            count,
            rows,
            ..
        } = std::mem::replace(&mut self.buffers[at], emptied);
        if format == CopyFormat::Binary {
            let is_direct = destination
                .as_ref()
                .is_some_and(|destination| destination.method == Method::Copy);
            if is_direct && let Some(routing) = &self.routing {
                order::sort(
                    &mut data[BINARY_HEADER.len()..],
                    count as usize,
                    &routing.sort_columns,
                );
            }
            data.put_slice(BINARY_TRAILER);
        }
        Some(CopyBatch {
            destination,
            opens,
            format,
            data: data.into(),
            count,
            rows,
        })
    }

    fn add(&mut self, chunk: &Chunk) -> Result<(), Failure> {
        let format = chunk.format;
        for (row, &place) in chunk.rows().zip(&chunk.places) {
            let number = self.origins.number(&chunk.origin, place);
            if self.chunks.is_left_out(number) {
                continue;
            }
            let (at, opened) = match &mut self.routing {
                Some(routing) => routing.buffer_for(row, format)?,
                None => (STAGING, None),
            };
            if at == self.buffers.len() {
                self.buffers.push(Buffer {
                    destination: opened.clone(),
                    ..Buffer::default()
                });
            }
            if self.buffers[at].format != Some(format) {
                let sealed = self.seal(at);
                self.ready.extend(sealed);
                self.buffers[at].begin(format);
            }
            let buffer = &mut self.buffers[at];
            buffer.opens.extend(opened);
            buffer.count += 1;
            if at == STAGING {
                self.keys.add(row, format);
                buffer.rows.push((buffer.data.len(), number));
                put_numbered(&mut buffer.data, row, number, format);
            } else {
                buffer.data.put_slice(row);
            }
        }
        Ok(())
    }
}

impl Buffer {
    fn begin(&mut self, format: CopyFormat) {
        self.format = Some(format);
        if format == CopyFormat::Binary {
            self.data.put_slice(BINARY_HEADER);
        }
    }
}
