//! Parquet or Arrow files as one input, decoded and encoded on a worker thread.

mod file;
mod ipc;
mod parquet;
mod schema;

use std::sync::Arc;

use futures_util::future::{self, BoxFuture};
use postgres_types::Type;

use super::columns::Supply;
use super::options::Options;
use super::part::Part;
use super::worker::{Outlet, Worker};
use crate::error::Result;
use crate::source::arrow::chunks::{Chunker, Pending};
use crate::source::arrow::column::Column;
use crate::source::feed::{ABSENT, Chunk, Feed, Origin, SourceColumn, TextRules};
use crate::table::types::ColumnType;
use file::Opened;
use schema::InputSchema;

pub(super) struct ColumnarFeed {
    parts: Arc<[Part]>,
    options: Options,
    schema: Arc<InputSchema>,
    chunks: Option<Worker<Chunk>>,
    marks_absent: bool,
    has_zone: bool,
}

/// One reading of the input.
struct Pass {
    schema: Arc<InputSchema>,
    types: Vec<ColumnType>,
    marks_absent: bool,
    has_zone: bool,
}

impl ColumnarFeed {
    pub fn new(parts: Vec<Part>, options: Options) -> Self {
        Self {
            parts: parts.into(),
            options,
            schema: Arc::default(),
            chunks: None,
            marks_absent: false,
            has_zone: false,
        }
    }
}

impl Pass {
    /// Sends a file that follows `rows_before` rows, and returns how many there are with its own.
    fn send(
        &self,
        part: &Part,
        supplies: &[Supply],
        rows_before: u64,
        outlet: &Outlet<Chunk>,
    ) -> Result<u64> {
        let origin = Arc::new(Origin {
            file: Some(part.name.clone()),
            unit: "row",
        });
        let mut names = self.schema.columns.names.to_vec();
        let mut supplies = supplies.to_vec();
        if self.marks_absent {
            let mark = |supply| if supply == &Supply::Lacking { '1' } else { '0' };
            let mask = supplies.iter().map(mark).collect();
            names.push(ABSENT.to_owned());
            supplies.push(Supply::Constant(Some(mask)));
        }
        let mut chunker = Chunker::new(names, &self.types, origin)?.after(rows_before);
        let is_local_time = |(supply, to): (&Supply, &ColumnType)| {
            matches!(supply, Supply::Constant(_)) && *to.base() == Type::TIMESTAMPTZ
        };
        // Only the server can read a folder's time in the zone.
        if self.has_zone && supplies.iter().zip(&self.types).any(is_local_time) {
            chunker = chunker.only_text();
        }
        let mut opened = Opened::new(part)?;
        while let Some(batch) = opened.next_batch()? {
            let column = |supply: &Supply| match supply {
                Supply::Field(at) => Column::new(&opened.fields[*at], batch.column(*at)),
                Supply::Constant(value) => Ok(Column::constant(value.clone())),
                Supply::Lacking => Ok(Column::constant(None)),
            };
            let columns: Result<_> = supplies.iter().map(column).collect();
            let columns = columns.map_err(|error| error.in_file(&part.name))?;
            let mut pending = Pending::new(columns, batch.num_rows());
            while let Some(chunk) = chunker.next(&mut pending)? {
                outlet.send(chunk)?;
            }
        }
        Ok(chunker.rows_so_far())
    }
}

impl Feed for ColumnarFeed {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(async move {
            self.chunks = None;
            let parts = Arc::clone(&self.parts);
            let options = self.options.clone();
            let schema = Worker::once(move |outlet| {
                InputSchema::new(&parts, &options, &|| outlet.still_wanted())
            });
            self.schema = Arc::new(schema.await?);
            let positions = 0..self.schema.columns.names.len();
            let columns = positions.map(|at| self.schema.column(at));
            Ok(columns
                .chain(self.marks_absent.then(SourceColumn::absent))
                .collect())
        })
    }

    fn mark_absent(&mut self) -> bool {
        self.marks_absent = true;
        true
    }

    fn absent_columns(&self) -> Vec<String> {
        self.schema.columns.lacking(&self.schema.supplies)
    }

    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>> {
        let types = columns.iter().map(|&at| self.schema.type_name(at));
        Box::pin(future::ok(types.collect()))
    }

    fn follow(&mut self, rules: TextRules) {
        self.has_zone = rules.zone.is_some();
    }

    fn start(&mut self, types: &[ColumnType]) -> Result<()> {
        self.schema.check_dates(&self.parts, types)?;
        let parts = Arc::clone(&self.parts);
        let pass = Pass {
            schema: Arc::clone(&self.schema),
            types: types.to_vec(),
            marks_absent: self.marks_absent,
            has_zone: self.has_zone,
        };
        self.chunks = Some(Worker::spawn(move |outlet| {
            let mut rows = 0;
            for (part, supplies) in parts.iter().zip(&pass.schema.supplies) {
                rows = pass.send(part, supplies, rows, outlet)?;
            }
            Ok(())
        })?);
        Ok(())
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>> {
        let chunks = self.chunks.as_mut();
        Box::pin(chunks.expect("a feed is started before it is read").next())
    }

    fn replayable(&self) -> bool {
        true
    }
}
