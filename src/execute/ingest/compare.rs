//! Runs a [comparison](crate::plan::bulk::comparison) of the input with the table.

use std::collections::{HashMap, HashSet};
use std::io;

use bytes::BufMut;

use super::chunks::Chunks;
use super::digests::{Digester, Digests};
use super::fields::{BINARY_HEADER, BINARY_TRAILER, binary_field, binary_rows};
use super::router::Router;
use super::row_set::RowSet;
use super::spool::{Extent, Spool, SpooledChunks};
use crate::driver::Native;
use crate::execute::progress;
use crate::execute::runner::Runner;
use crate::plan::bulk::comparison::{self, Comparison, Part, ROW_OVERHEAD};
use crate::plan::failure::Failure;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::sharing;
use crate::source::feed::{Chunk, CopyFormat};

/// How many of the first rows are looked up, to see whether a comparison would pay.
const SAMPLE_ROWS: usize = 200;
/// The table's rows are read, and their keys sent, in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;
/// Rows with any further partition values count for no partition's coverage.
const MOST_GROUPS: usize = 100_000;

/// What a comparison needs of the write.
#[derive(Clone, Copy)]
pub(super) struct Comparer<'a> {
    pub write: &'a LogicalWrite<'a>,
    pub locked: &'a LockedTable,
    pub comparison: &'a Comparison<'a>,
    pub router: &'a Router,
    pub connection: Native<'a>,
}

/// The rows of the input.
struct Given {
    digester: Digester,
    digests: Digests,
    chunks: SpooledChunks,
    /// For each of the router's groups, the bytes that its rows would take in a table.
    bytes: HashMap<Vec<u8>, u64>,
}

/// The rows of the table.
struct Stored {
    digester: Digester,
    digests: Digests,
    /// Their keys, as rows of COPY data.
    keys: Spool,
    pieces: Vec<Extent>,
    has_null_key: bool,
}

fn sides(write: &LogicalWrite<'_>) -> io::Result<(Given, Stored)> {
    let digester = Digester::new(&write.columns.input)?;
    let given = Given {
        digester: digester.clone(),
        digests: Digests::new()?,
        chunks: SpooledChunks::new()?,
        bytes: HashMap::new(),
    };
    let stored = Stored {
        digester,
        digests: Digests::new()?,
        keys: Spool::new()?,
        pieces: Vec::new(),
        has_null_key: false,
    };
    Ok((given, stored))
}

impl Comparer<'_> {
    /// Has `chunks` leave out the rows that the table has, where that pays. Returns the part of
    /// the table that was read then. `first_routes` are those of the chunks that it holds.
    pub async fn run(
        self,
        runner: &mut Runner<'_>,
        chunks: &mut Chunks<'_>,
        first_routes: &[Route],
    ) -> Result<Option<Part>, Failure> {
        let (mut given, mut stored) = match sides(self.write) {
            Ok(sides) => sides,
            Err(error) => {
                tracing::debug!(%error, "going on without a comparison");
                return Ok(None);
            }
        };
        let digester = &mut given.digester;
        let held = chunks.held().collect();
        if !self
            .is_promising(runner, held, first_routes, digester)
            .await?
        {
            return Ok(None);
        }

        progress::phase("compare the rows with the table's");
        let mut part = Part::whole();
        if comparison::reads_whole_scope(self.write) {
            let reading_back = self.read_back(runner, &part, &mut stored);
            // A COPY is never dropped half way, since that upsets a pooler.
            let (read, read_back) = tokio::join!(self.read(chunks, &mut given), reading_back);
            read.and(read_back)?;
        } else {
            self.read(chunks, &mut given).await?;
            let covering = comparison::covering(self.write, self.locked, self.routes(&given));
            let routes = runner.send(covering).await?;
            part = self.comparison.part_with(&routes);
            if !routes.is_empty() {
                let leaves = routes.iter().flat_map(|route| route.nodes.iter().copied());
                let lock = sharing::lock_partitions(self.locked, leaves);
                runner
                    .send(lock.then(self.comparison.note_versions(&part)))
                    .await?;
                self.read_back(runner, &part, &mut stored).await?;
            }
        }
        chunks.replay(given.chunks);

        let stored_rows = stored.digests.rows();
        let (identical, paired) = given.digests.pair(stored.digests).await?;
        let count = identical.count();
        // The server could not find such a row again by its key.
        if stored.has_null_key || count == 0 || !comparison::pays(self.write, count, stored_rows) {
            return Ok(None);
        }
        self.send_leftovers(runner, stored.keys, &stored.pieces, &paired)
            .await?;
        if !runner
            .send(self.comparison.lock_identical(&part, count))
            .await?
        {
            return Ok(None);
        }
        chunks.leave_out(identical);
        Ok(Some(part))
    }

    /// Whether enough of a sample of the first rows are in the table as they are.
    async fn is_promising(
        self,
        runner: &mut Runner<'_>,
        held: Vec<&Chunk>,
        routes: &[Route],
        digester: &mut Digester,
    ) -> Result<bool, Failure> {
        let binary = held
            .iter()
            .filter(|chunk| chunk.format == CopyFormat::Binary);
        let rows: Vec<&[u8]> = binary.flat_map(|chunk| chunk.rows()).collect();
        if rows.is_empty() {
            return Ok(false);
        }
        let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS));
        let mut keys = Vec::new();
        let mut digests = HashSet::new();
        for row in sample {
            self.put_key(row, &mut keys);
            digests.insert(digester.digest(row));
        }

        let comparison = self.comparison;
        let prepare = [comparison.create_table(), comparison.empty_table()];
        runner.send(Program::of(prepare)).await?;
        let copy = comparison.copy_keys("send the keys of some of the first rows");
        let read = comparison.read_sample(&comparison.part_with(routes));
        self.copy_keys(&copy.sql, &keys).await?;
        let found = self.connection.copy_out(&read.sql).await?;
        runner.list([copy, read]);

        let found = binary_rows(found.strip_prefix(BINARY_HEADER).unwrap_or_default());
        let identical = found.filter(|row| digests.contains(&digester.digest(row)));
        let sampled = digests.len() as u64;
        Ok(comparison::pays(
            self.write,
            identical.count() as u64,
            sampled,
        ))
    }

    async fn read(self, chunks: &mut Chunks<'_>, given: &mut Given) -> Result<(), Failure> {
        let weighs_routes = !comparison::reads_whole_scope(self.write);
        let mut group = Vec::new();
        while let Some(chunk) = chunks.next().await? {
            let is_binary = chunk.format == CopyFormat::Binary;
            for row in chunk.rows() {
                given
                    .digests
                    .add(is_binary.then(|| given.digester.digest(row)));
                if weighs_routes && self.router.group(row, chunk.format, &mut group).is_some() {
                    let bytes = row.len() as u64 + ROW_OVERHEAD;
                    if let Some(sum) = given.bytes.get_mut(&group) {
                        *sum += bytes;
                    } else if given.bytes.len() < MOST_GROUPS {
                        given.bytes.insert(group.clone(), bytes);
                    }
                }
            }
            given.digests.spill().await?;
            given.chunks.push(chunk).await?;
            progress::staged(given.digests.rows(), 0);
        }
        Ok(())
    }

    fn routes(self, given: &Given) -> Vec<(Route, u64)> {
        let route = |(group, bytes): (&Vec<u8>, &u64)| {
            let values = self.router.values(group)?;
            Some((Route::of_values(&self.locked.table.tree, values), *bytes))
        };
        given.bytes.iter().filter_map(route).collect()
    }

    async fn read_back(
        self,
        runner: &mut Runner<'_>,
        part: &Part,
        stored: &mut Stored,
    ) -> Result<(), Failure> {
        let step = self.comparison.read_back(part);
        let mut copy = self.connection.start_copy_out(&step.sql).await?;
        runner.list([step]);
        let mut piece = copy.next(PIECE_BYTES).await?;
        piece = piece.slice(BINARY_HEADER.len().min(piece.len())..);
        let mut keys = Vec::new();
        while !piece.is_empty() {
            keys.clear();
            for row in binary_rows(&piece) {
                stored.digests.add(Some(stored.digester.digest(row)));
                stored.has_null_key |= self.put_key(row, &mut keys);
            }
            stored.digests.spill().await?;
            stored.pieces.push(stored.keys.put(&keys).await?);
            piece = copy.next(PIECE_BYTES).await?;
        }
        Ok(())
    }

    /// Sends the keys of the table's rows that are not `paired`.
    async fn send_leftovers(
        self,
        runner: &mut Runner<'_>,
        mut keys: Spool,
        pieces: &[Extent],
        paired: &RowSet,
    ) -> Result<(), Failure> {
        runner.send(self.comparison.empty_table().into()).await?;
        let purpose = "send the keys of the table's other rows";
        let copy = self.comparison.copy_keys(purpose);
        let mut leftovers = Vec::new();
        let mut positions = 0..;
        for piece in pieces {
            let piece = keys.get(*piece).await?;
            for (key, position) in binary_rows(&piece).zip(&mut positions) {
                if !paired.contains(position) {
                    leftovers.put_slice(key);
                }
            }
            if leftovers.len() >= PIECE_BYTES {
                self.copy_keys(&copy.sql, &leftovers).await?;
                leftovers.clear();
            }
        }
        self.copy_keys(&copy.sql, &leftovers).await?;
        runner.list([copy]);
        Ok(())
    }

    /// Adds the key of `row` to `keys`, as a row of its own. Returns whether it has a NULL.
    fn put_key(self, row: &[u8], keys: &mut Vec<u8>) -> bool {
        let positions = &self.comparison.key_positions;
        let mut has_null = false;
        keys.put_i16(positions.len() as i16);
        for position in positions {
            let value = binary_field(row, *position);
            keys.put_i32(value.map_or(-1, |value| value.len() as i32));
            keys.put_slice(value.unwrap_or_default());
            has_null |= value.is_none();
        }
        has_null
    }

    async fn copy_keys(self, sql: &str, keys: &[u8]) -> Result<(), Failure> {
        let data = [BINARY_HEADER, keys, BINARY_TRAILER].concat();
        self.connection.copy_in(sql, &data.into()).await?;
        Ok(())
    }
}
