//! Arrow batches as a source.
//!
//! | Stage | From | To |
//! |---|---|---|
//! | `typing` | a field | the Postgres type that it declares |
//! | `downcast` | an array in any layout | a `column`, whose values know nothing of layouts |
//! | `binary` or `text` | a value and its column's type | a COPY field |
//! | `chunks` | a batch's columns | COPY chunks |

mod binary;
pub(super) mod chunks;
pub(super) mod column;
mod downcast;
mod feed;
mod text;
mod time;
pub(super) mod typing;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::{Input, Source};
use feed::{ArrowFeed, Batches};

impl<'a> Source<'a> {
    /// Arrow batches, which all have the same columns in the same order. Needs the feature `arrow`.
    ///
    /// No batches at all are an input with no rows, which cannot create a table. An empty batch
    /// can.
    ///
    /// ```
    /// # use pgwright::*;
    /// use pgwright::arrow_array::{ArrayRef, Int64Array, RecordBatch};
    ///
    /// let ids: ArrayRef = std::sync::Arc::new(Int64Array::from(vec![1, 2]));
    /// let batch = RecordBatch::try_from_iter([("id", ids)]).expect("columns of one length");
    /// let source = Source::arrow([batch]);
    /// ```
    pub fn arrow(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        let batches: Vec<_> = batches.into_iter().collect();
        let schema = batches.first().map(RecordBatch::schema);
        Self(Input::Feed(Box::new(ArrowFeed::new(
            schema,
            Batches::Listed { batches, next: 0 },
        ))))
    }

    /// A stream of Arrow batches with this schema, encoded as they come. Needs the feature `arrow`.
    ///
    /// Like [`Source::stream`], it runs once, and nothing is written if it yields an error.
    ///
    /// ```
    /// # use pgwright::*;
    /// use pgwright::arrow_array::{ArrayRef, Int64Array, RecordBatch};
    ///
    /// let ids: ArrayRef = std::sync::Arc::new(Int64Array::from(vec![1, 2]));
    /// let batch = RecordBatch::try_from_iter([("id", ids)]).expect("columns of one length");
    /// let schema = batch.schema();
    /// let batches = futures_util::stream::iter([Ok::<_, Error>(batch)]);
    /// let source = Source::arrow_stream(schema, batches);
    /// ```
    pub fn arrow_stream<E>(
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a,
    ) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>> + 'a,
    {
        let batches = Batches::Streamed(batches.map_err(Into::into).fuse().boxed());
        Self(Input::Feed(Box::new(ArrowFeed::new(Some(schema), batches))))
    }
}
