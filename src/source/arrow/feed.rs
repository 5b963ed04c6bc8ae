//! Hands the writer a list or a stream of batches.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures_util::StreamExt;
use futures_util::future::{self, BoxFuture};
use futures_util::stream::BoxStream;

use super::chunks::{Chunker, Pending};
use super::column::Column;
use super::typing::Typing;
use crate::error::{Cause, Error, Result};
use crate::source::feed::{Chunk, Feed, Origin, SourceColumn};
use crate::table::types::ColumnType;

pub(super) enum Batches<'a> {
    Listed {
        batches: Vec<RecordBatch>,
        next: usize,
    },
    Streamed(BoxStream<'a, Result<RecordBatch, Cause>>),
}

pub(super) struct ArrowFeed<'a> {
    schema: Option<SchemaRef>,
    batches: Batches<'a>,
    /// Each column's name and type, once the feed is open.
    columns: Vec<(String, Typing)>,
    chunker: Option<Chunker>,
    pending: Pending,
}

impl<'a> ArrowFeed<'a> {
    pub fn new(schema: Option<SchemaRef>, batches: Batches<'a>) -> Self {
        Self {
            schema,
            batches,
            columns: Vec::new(),
            chunker: None,
            pending: Pending::default(),
        }
    }

    fn source_columns(&mut self) -> Result<Vec<SourceColumn>> {
        let Some(schema) = &self.schema else {
            return Ok(Vec::new());
        };
        // To the writer, no columns would mean no rows, and an overwrite would empty its table.
        if schema.fields().is_empty() {
            return Err(Error::input("the Arrow schema has no columns"));
        }
        self.columns = Typing::of_all(schema.fields())?;
        Ok(self
            .columns
            .iter()
            .map(|(name, typing)| typing.column(name))
            .collect())
    }

    /// The columns of a batch, if they are those of the schema.
    fn read(&self, batch: &RecordBatch) -> Result<Pending> {
        let fields = batch.schema_ref().fields();
        let found = Typing::of_all(fields)?;
        if found != self.columns {
            let listed = |columns: &[(String, Typing)]| {
                let columns = columns
                    .iter()
                    .map(|(name, typing)| format!("{name} {}", typing.name));
                columns.collect::<Vec<_>>().join(", ")
            };
            return Err(Error::input(format!(
                "a batch has the columns ({}), but the source began with ({}); write them \
                 separately",
                listed(&found),
                listed(&self.columns)
            )));
        }
        let columns = fields
            .iter()
            .zip(batch.columns())
            .map(|(field, array)| Column::new(field, array));
        Ok(Pending::new(
            columns.collect::<Result<_>>()?,
            batch.num_rows(),
        ))
    }
}

impl Feed for ArrowFeed<'_> {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(future::ready(self.source_columns()))
    }

    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>> {
        let types = columns.iter().map(|&at| self.columns[at].1.name.clone());
        Box::pin(future::ok(types.collect()))
    }

    fn start(&mut self, types: &[ColumnType]) -> Result<()> {
        if let Batches::Listed { next, .. } = &mut self.batches {
            *next = 0;
        }
        let names = self.columns.iter().map(|(name, _)| name.clone()).collect();
        let origin = Arc::new(Origin {
            file: None,
            unit: "row",
        });
        self.chunker = Some(Chunker::new(names, types, origin)?);
        self.pending = Pending::default();
        Ok(())
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>> {
        Box::pin(async move {
            loop {
                let chunker = self
                    .chunker
                    .as_mut()
                    .expect("a feed is started before it is read");
                if let Some(chunk) = chunker.next(&mut self.pending)? {
                    return Ok(Some(chunk));
                }
                let place = chunker.place();
                let batch = match &mut self.batches {
                    Batches::Listed { batches, next } => {
                        let batch = batches.get(*next).cloned();
                        *next += 1;
                        batch
                    }
                    Batches::Streamed(stream) => stream
                        .next()
                        .await
                        .transpose()
                        .map_err(|cause| Error::of_stream(cause).at_place(&place))?,
                };
                let Some(batch) = batch else { return Ok(None) };
                self.pending = self.read(&batch).map_err(|error| error.at_place(&place))?;
            }
        })
    }

    fn replayable(&self) -> bool {
        matches!(self.batches, Batches::Listed { .. })
    }
}
