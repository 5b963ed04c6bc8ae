//! Reads a source for as long as it may be a small one. One that can be read only once gives those
//! rows again, if the write starts over.

use std::collections::VecDeque;

use futures_util::future::{self, BoxFuture};

use crate::error::{Error, ErrorKind, Result};
use crate::plan::bound::MOST_ROWS;
use crate::source::Input;
use crate::source::feed::{Chunk, CopyFormat, Feed, SourceColumn};
use crate::table::types::ColumnType;

/// Each statement that reads the rows is sent them anew.
const MOST_BYTES: usize = 8 << 20;

pub(super) struct ReadAhead {
    columns: Vec<SourceColumn>,
    types: Vec<ColumnType>,
    chunks: VecDeque<Chunk>,
    /// `None` while the source has more rows.
    end: Option<Result<()>>,
}

/// A source that can be read only once, with the rows that were read ahead put back.
struct Resumed<'a> {
    ahead: ReadAhead,
    feed: Box<dyn Feed + 'a>,
}

impl ReadAhead {
    /// `None` if the source cannot even be started.
    pub async fn of(feed: &mut dyn Feed, types: Vec<ColumnType>) -> Option<Self> {
        let mut columns = Vec::new();
        if !feed.replayable() {
            columns = feed.open().await.ok()?;
        }
        feed.start(&types).ok()?;
        let mut ahead = Self {
            columns,
            types,
            chunks: VecDeque::new(),
            end: None,
        };
        while ahead.end.is_none() && ahead.is_small() {
            match feed.next().await {
                Ok(Some(chunk)) => ahead.chunks.push_back(chunk),
                ended => ahead.end = Some(ended.map(drop)),
            }
        }
        Some(ahead)
    }

    /// All the source's rows, if they can be bound.
    pub fn whole(&mut self) -> Option<&[Chunk]> {
        matches!(self.end, Some(Ok(()))).then(|| &*self.chunks.make_contiguous())
    }

    /// Leaves the `input` so that a write of staged rows gets them all.
    pub fn put_back(self, input: &mut Input<'_>) {
        *input = match std::mem::replace(input, Input::Columns(Vec::new())) {
            Input::Feed(feed) if !feed.replayable() => {
                Input::Feed(Box::new(Resumed { ahead: self, feed }))
            }
            other => other,
        };
    }

    fn is_small(&self) -> bool {
        let chunks = || self.chunks.iter();
        chunks().map(|chunk| chunk.ends.len()).sum::<usize>() <= MOST_ROWS
            && chunks().map(|chunk| chunk.data.len()).sum::<usize>() <= MOST_BYTES
            && chunks().all(|chunk| chunk.format == CopyFormat::Binary)
    }
}

impl Feed for Resumed<'_> {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        Box::pin(future::ok(self.ahead.columns.clone()))
    }

    fn mark_absent(&mut self) -> bool {
        self.feed.mark_absent()
    }

    fn absent_columns(&self) -> Vec<String> {
        self.feed.absent_columns()
    }

    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>> {
        self.feed.infer(columns)
    }

    fn start(&mut self, types: &[ColumnType]) -> Result<()> {
        if types == self.ahead.types {
            return Ok(());
        }
        let message = "the table was altered while the rows were read. Try again";
        Err(Error::new(ErrorKind::Conflict, message))
    }

    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>> {
        if let Some(chunk) = self.ahead.chunks.pop_front() {
            return Box::pin(future::ok(Some(chunk)));
        }
        match &mut self.ahead.end {
            Some(end) => Box::pin(future::ready(std::mem::replace(end, Ok(())).map(|()| None))),
            None => self.feed.next(),
        }
    }

    fn replayable(&self) -> bool {
        false
    }

    fn warnings(&self) -> Vec<String> {
        self.feed.warnings()
    }
}
