//! Slices, iterators and streams of Rust rows as sources.

#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::future::{self, BoxFuture};
use futures_util::stream::{self, Fuse, Stream, StreamExt};

use super::feed::{Chunk, Feed, SourceColumn};
use super::maybe::may_be_unset;
use super::record::{Record, columns_of};
use super::row_writer::RowWriter;
use super::rust_column::Column;
use super::{Input, Source};
use crate::error::{Cause, Error, Result};
use crate::table::types::ColumnType;

impl<'a> Source<'a> {
    /// The rows of an iterator, encoded as they come.
    ///
    /// An iterator runs once, so a write that needs its rows again fails instead of being retried.
    /// Pass a slice or a `Vec` where you have one.
    ///
    /// ```
    /// # use pgwright::*;
    /// struct Order { id: i64 }
    /// record!(Order { id });
    /// let source = Source::iter((1..=1_000_000).map(|id| Order { id }));
    /// ```
    pub fn iter<I>(rows: I) -> Self
    where
        I: IntoIterator<Item: Record + 'a, IntoIter: Send + 'a>,
    {
        Self::stream(stream::iter(rows.into_iter().map(Ok::<_, Infallible>)))
    }

    /// The rows of a stream, encoded as they come. Like [`Source::iter`], it runs once.
    ///
    /// If the stream yields an error, nothing is written. The write fails with
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput), which gives the row's number and has that
    /// error in its chain of `source`s.
    ///
    /// ```
    /// # use pgwright::*;
    /// struct Order { id: i64 }
    /// record!(Order { id });
    /// let parsed = ["1", "2"].map(|line| line.parse().map(|id| Order { id }));
    /// let source = Source::stream(futures_util::stream::iter(parsed));
    /// ```
    pub fn stream<R, E>(rows: impl Stream<Item = Result<R, E>> + Send + 'a) -> Self
    where
        R: Record + 'a,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self::supplied(Streamed(Box::pin(rows.fuse())))
    }

    fn listed<R: Record + 'a>(rows: impl AsRef<[R]> + Send + 'a) -> Self {
        Self::supplied(Listed(rows, PhantomData))
    }

    fn supplied(supply: impl Supply + 'a) -> Self {
        Self(Input::Feed(Box::new(RowFeed {
            supply,
            writer: None,
            marks_absent: false,
        })))
    }
}

impl<'a, R: Record + Sync> From<&'a [R]> for Source<'a> {
    fn from(rows: &'a [R]) -> Self {
        Self::listed(rows)
    }
}

impl<'a, R: Record + Sync> From<&'a Vec<R>> for Source<'a> {
    fn from(rows: &'a Vec<R>) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, R: Record + Sync, const N: usize> From<&'a [R; N]> for Source<'a> {
    fn from(rows: &'a [R; N]) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, R: Record + Send + 'a> From<Vec<R>> for Source<'a> {
    fn from(rows: Vec<R>) -> Self {
        Self::listed(rows)
    }
}

impl<'a, R: Record + Send + 'a, const N: usize> From<[R; N]> for Source<'a> {
    fn from(rows: [R; N]) -> Self {
        Self::listed(rows)
    }
}

/// Where a feed gets its records.
trait Supply: Send {
    type Row: Record;
    const REPLAYABLE: bool;

    /// Writes the row after the last one written, or says `false` at the end.
    fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        writer: &mut RowWriter,
    ) -> Poll<Result<bool>>;
}

struct Listed<L, R>(L, PhantomData<fn() -> R>);

impl<L: AsRef<[R]> + Send, R: Record> Supply for Listed<L, R> {
    type Row = R;
    const REPLAYABLE: bool = true;

    fn poll_write(&mut self, _: &mut Context<'_>, writer: &mut RowWriter) -> Poll<Result<bool>> {
        Poll::Ready(match self.0.as_ref().get(writer.written() as usize) {
            Some(row) => writer.row(|writer| row.write(writer)).map(|()| true),
            None => Ok(false),
        })
    }
}

struct Streamed<S>(Pin<Box<Fuse<S>>>);

impl<S: Stream<Item = Result<R, E>> + Send, R: Record, E: Into<Cause>> Supply for Streamed<S> {
    type Row = R;
    const REPLAYABLE: bool = false;

    fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        writer: &mut RowWriter,
    ) -> Poll<Result<bool>> {
        Poll::Ready(match ready!(self.0.as_mut().poll_next(context)) {
            Some(Ok(row)) => writer.row(|writer| row.write(writer)).map(|()| true),
            Some(Err(cause)) => Err(Error::of_stream(cause.into()).at_place(&writer.place())),
            None => Ok(false),
        })
    }
}

struct RowFeed<S> {
    supply: S,
    writer: Option<RowWriter>,
    marks_absent: bool,
}

impl<S: Supply> Feed for RowFeed<S> {
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>> {
        let mut columns = columns_of::<S::Row>();
        // To the writer, no columns would mean no rows, and an overwrite would empty its table.
        if columns.is_empty() {
            let message = "the record skips every field; let `record!` write at least one";
            return Box::pin(future::err(Error::invalid_options(message)));
        }
        columns.extend(self.marks_absent.then(SourceColumn::absent));
        Box::pin(future::ok(columns))
    }

    fn mark_absent(&mut self) -> bool {
        let fields = S::Row::fields();
        self.marks_absent = fields.iter().any(|field| may_be_unset(field.accepts));
        self.marks_absent
    }

    fn absent_columns(&self) -> Vec<String> {
        let writer = self.writer.as_ref();
        writer.map(RowWriter::unset_columns).unwrap_or_default()
    }

    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>> {
        debug_assert!(
            columns.is_empty(),
            "every field of a record declares its type"
        );
        Box::pin(future::ok(Vec::new()))
    }

    fn start(&mut self, types: &[ColumnType]) -> Result<()> {
        let fields = S::Row::fields();
        let width = fields.len() + usize::from(self.marks_absent);
        assert_eq!(width, types.len(), "a type for each column");
        let columns = fields
            .iter()
            .zip(types)
            .map(|(field, to)| Column::new(field.name, field.accepts, to));
        let columns = columns.collect::<Result<_>>()?;
        self.writer = Some(RowWriter::new(columns, self.marks_absent)?);
        Ok(())
    }

    // A stream that pauses keeps its part-filled chunk: no reader sees a row before the commit, so
    // sending it sooner would only make more, smaller messages.
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>> {
        Box::pin(future::poll_fn(|context| {
            let writer = self
                .writer
                .as_mut()
                .expect("a feed is started before it is read");
            while !writer.is_full() {
                let wrote = ready!(self.supply.poll_write(context, writer))?;
                if !wrote {
                    break;
                }
            }
            Poll::Ready(Ok(writer.take_chunk()))
        }))
    }

    fn replayable(&self) -> bool {
        S::REPLAYABLE
    }
}
