//! Gathers a source's rows into COPY-sized batches: for the staging table, or each for a
//! destination of its own.

use std::collections::{HashMap, VecDeque};

use bytes::{BufMut, Bytes};

use super::chunks::Chunks;
use super::keys::Keys;
use super::order;
use super::router::Router;
use crate::plan::bulk::copy;
use crate::plan::chooser::Chooser;
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::origins::RowOrigins;
use crate::plan::routing::Route;
use crate::report::Method;
use crate::source::feed::{Chunk, CopyFormat};

/// The server reports a bad row only when its COPY ends, so a long input is cut into many. Each may
/// leave some pages unused, so they are not small.
const COPY_BYTES: usize = 4 << 20;
/// The most that waits for all tables together.
const HELD_BYTES: usize = 32 << 20;
/// A DEFAULT partition can take any number of values, and the client keeps each.
const MOST_GROUPS: usize = 100_000;
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// The position of the staging table's buffer.
const STAGING: usize = 0;

/// Where the rows with some partition values go in place of the staging table.
#[derive(Clone)]
pub(super) struct Destination {
    /// Tells it from the others of this write.
    pub id: usize,
    pub route: Route,
    pub method: Method,
}

/// The rows of one COPY.
pub(super) struct CopyBatch {
    /// `None` for the staging table, whose rows have their number in front.
    pub destination: Option<Destination>,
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
    /// `None` while it is empty.
    format: Option<CopyFormat>,
    data: Vec<u8>,
    count: u64,
    rows: Vec<(usize, i64)>,
}

/// What it takes to find a row's destination on the client.
pub(super) struct TupleRouting<'a> {
    router: Router,
    locked: &'a LockedTable,
    chooser: &'a Chooser<'a>,
    /// The columns to sort a direct COPY by. A load table has no index yet, and needs no order.
    sort_columns: Vec<usize>,
    most_destinations: usize,
}

impl<'a> TupleRouting<'a> {
    pub fn new(
        router: Router,
        write: &LogicalWrite<'_>,
        locked: &'a LockedTable,
        chooser: &'a Chooser<'a>,
    ) -> Self {
        let sort_columns = if chooser.copies_directly() {
            copy::sort_columns(write, locked)
        } else {
            Vec::new()
        };
        let most_destinations = write
            .load
            .target
            .max_new_partitions
            .saturating_add(locked.table.tree.nodes.len());
        Self {
            router,
            locked,
            chooser,
            sort_columns,
            most_destinations,
        }
    }
}

pub(super) struct CopyBuffers<'s, 'r> {
    chunks: Chunks<'s>,
    routing: Option<TupleRouting<'r>>,
    pub origins: RowOrigins,
    /// The partition values of the rows that went to the staging table, if they were routed.
    pub staged_values: Vec<Vec<Option<String>>>,
    pub keys: Keys,
    /// How large the next batch gets. The first are small, so that the server starts soon.
    batch_bytes: usize,
    buffers: Vec<Buffer>,
    /// The buffer for each of the router's groups.
    buffer_of: HashMap<Vec<u8>, usize>,
    /// Batches that had to end because the format changed.
    ready: VecDeque<CopyBatch>,
    has_ended: bool,
}

impl<'s, 'r> CopyBuffers<'s, 'r> {
    pub fn new(chunks: Chunks<'s>, routing: Option<TupleRouting<'r>>, keys: Keys) -> Self {
        Self {
            chunks,
            routing,
            origins: RowOrigins::default(),
            staged_values: Vec::new(),
            keys,
            batch_bytes: COPY_BYTES / 16,
            buffers: vec![Buffer::default()],
            buffer_of: HashMap::new(),
            ready: VecDeque::new(),
            has_ended: false,
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.chunks.warnings()
    }

    pub async fn next(&mut self) -> Result<Option<CopyBatch>, Failure> {
        while self.ready.is_empty() {
            let sizes = self.buffers.iter().map(|buffer| buffer.data.len());
            let (size, fullest) = sizes.clone().zip(0..).max().unwrap_or_default();
            if self.has_ended || size >= self.batch_bytes || sizes.sum::<usize>() >= HELD_BYTES {
                self.batch_bytes = COPY_BYTES.min(self.batch_bytes / 4 * 5);
                return Ok(self.seal(fullest));
            }
            match self.chunks.next().await? {
                Some(chunk) => self.add(&chunk)?,
                None => self.has_ended = true,
            }
            // The COPY that is under way shares this task.
            tokio::task::yield_now().await;
        }
        Ok(self.ready.pop_front())
    }

    /// Empties a buffer into a batch, unless it is empty already.
    fn seal(&mut self, at: usize) -> Option<CopyBatch> {
        let emptied = Buffer {
            destination: self.buffers[at].destination.clone(),
            ..Buffer::default()
        };
        let Buffer {
            destination,
            format,
            mut data,
            count,
            rows,
        } = std::mem::replace(&mut self.buffers[at], emptied);
        let format = format?;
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
            data.put_i16(-1);
        }
        Some(CopyBatch {
            destination,
            format,
            data: data.into(),
            count,
            rows,
        })
    }

    fn add(&mut self, chunk: &Chunk) -> Result<(), Failure> {
        let format = chunk.format;
        let mut group = Vec::new();
        for (row, &place) in chunk.rows().zip(&chunk.places) {
            let number = self.origins.number(&chunk.origin, place);
            let at = self.buffer_for(row, format, &mut group)?;
            if self.buffers[at].format != Some(format) {
                let sealed = self.seal(at);
                self.ready.extend(sealed);
                self.buffers[at].begin(format);
            }
            let buffer = &mut self.buffers[at];
            buffer.count += 1;
            if at == STAGING {
                self.keys.add(row, format);
                buffer.put_numbered(row, number, format);
            } else {
                buffer.data.put_slice(row);
            }
        }
        Ok(())
    }

    /// `group` is room to work in.
    fn buffer_for(
        &mut self,
        row: &[u8],
        format: CopyFormat,
        group: &mut Vec<u8>,
    ) -> Result<usize, Failure> {
        let Some(routing) = &self.routing else {
            return Ok(STAGING);
        };
        let unreadable = || {
            Failure::FallBack(Reason::new(
                "only the server can read one of the partition values",
            ))
        };
        routing
            .router
            .group(row, format, group)
            .ok_or_else(unreadable)?;
        if let Some(at) = self.buffer_of.get(group) {
            return Ok(*at);
        }
        if self.buffer_of.len() >= MOST_GROUPS || self.buffers.len() - 1 > routing.most_destinations
        {
            return Err(Failure::FallBack(Reason::new(
                "the input has too many partition values",
            )));
        }
        let values = routing.router.values(group).ok_or_else(unreadable)?;
        let route = Route::of_values(&routing.locked.table.tree, values);
        let method = routing
            .chooser
            .choose(routing.locked, route.nodes[0])
            .method;
        let mut at = STAGING;
        if method == Method::Dml {
            self.staged_values.push(route.values);
        } else {
            at = self.buffers.len();
            let destination = Some(Destination {
                id: at,
                route,
                method,
            });
            self.buffers.push(Buffer {
                destination,
                ..Buffer::default()
            });
        }
        self.buffer_of.insert(group.clone(), at);
        Ok(at)
    }
}

impl Buffer {
    fn begin(&mut self, format: CopyFormat) {
        self.format = Some(format);
        if format == CopyFormat::Binary {
            self.data.put_slice(BINARY_HEADER);
        }
    }

    /// Adds a row with one more field in front.
    fn put_numbered(&mut self, row: &[u8], number: i64, format: CopyFormat) {
        self.rows.push((self.data.len(), number));
        if format == CopyFormat::Binary {
            self.data.put_i16(i16::from_be_bytes([row[0], row[1]]) + 1);
            self.data.put_i32(8);
            self.data.put_i64(number);
            self.data.put_slice(&row[2..]);
        } else {
            self.data.put_slice(format!("{number}\t").as_bytes());
            self.data.put_slice(row);
        }
    }
}
