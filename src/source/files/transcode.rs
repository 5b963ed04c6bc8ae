//! From a batch of text values to a chunk of COPY rows.

use super::batch::Batch;
use crate::source::chunk::Rows;
use crate::source::encode::Encoder;
use crate::source::feed::{Chunk, CopyFormat};
use crate::table::types::ColumnType;

/// An encoder for each column, if there is one for its type.
pub(super) struct Transcoder(Vec<Option<Encoder>>);

impl Transcoder {
    /// `has_zone` says that only the server knows the instant of a time with no offset.
    pub fn new(types: &[ColumnType], has_zone: bool) -> Self {
        let encoder = |column: &ColumnType| match Encoder::of(&column.wire) {
            Some(Encoder::Timestamptz) if has_zone => Some(Encoder::TimestampWithOffset),
            encoder => encoder,
        };
        Self(types.iter().map(encoder).collect())
    }

    /// The chunk is binary if our encoders take every value, since that spares the server the
    /// parsing. Otherwise it is text.
    pub fn chunk(&self, batch: &Batch) -> Option<Chunk> {
        match self.binary(batch) {
            Some(rows) => rows.finish(CopyFormat::Binary, &batch.origin),
            None => text(batch).finish(CopyFormat::Text, &batch.origin),
        }
    }

    fn binary(&self, batch: &Batch) -> Option<Rows> {
        let mut rows = Rows::with_capacity(
            batch.places.len(),
            batch.text.len() + 10 * batch.spans.len(),
        );
        for (place, values) in batch.records() {
            rows.begin_binary(self.0.len());
            for (value, &encoder) in values.zip(&self.0) {
                match value {
                    Some(value) => rows.binary_field(|out| encoder?.encode(value, out))?,
                    None => rows.binary_null(),
                }
            }
            rows.end_row(place);
        }
        Some(rows)
    }
}

fn text(batch: &Batch) -> Rows {
    let mut rows =
        Rows::with_capacity(batch.places.len(), batch.text.len() + 2 * batch.spans.len());
    for (place, values) in batch.records() {
        rows.text_fields(values);
        rows.end_row(place);
    }
    rows
}
