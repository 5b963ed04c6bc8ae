//! Cuts batches into COPY chunks: binary, or text if an encoder is lacking or declines a value.

use std::sync::Arc;

use super::binary::Binary;
use super::column::{Column, Value};
use super::text::{Form, write};
use crate::error::{Error, Place, Result};
use crate::source::chunk::{CHUNK_BYTES, MAX_COLUMNS, Rows, shown};
use crate::source::feed::{Chunk, CopyFormat, Origin};
use crate::table::types::ColumnType;

/// Postgres takes no row of 1 GiB, and needs a little room beside the value.
pub(crate) const MAX_VALUE_BYTES: usize = 1023 << 20;

pub(crate) fn too_long() -> Error {
    let limit = MAX_VALUE_BYTES >> 20;
    Error::input(format!(
        "a value is longer than the limit of {limit} MiB, beyond which Postgres stores none; split it"
    ))
}

fn is_too_long(value: &Value<'_>) -> bool {
    match value {
        Value::Text(text) | Value::Json(text) => text.len() > MAX_VALUE_BYTES,
        Value::Bytes(bytes) => bytes.len() > MAX_VALUE_BYTES,
        _ => false,
    }
}

/// A batch, and the rows of it that are in no chunk yet.
#[derive(Default)]
pub(crate) struct Pending {
    columns: Vec<Column>,
    rows: std::ops::Range<usize>,
}

impl Pending {
    pub fn new(columns: Vec<Column>, rows: usize) -> Self {
        Self {
            columns,
            rows: 0..rows,
        }
    }
}

/// Encodes the batches of one origin, in order.
pub(crate) struct Chunker {
    names: Vec<String>,
    binary: Option<Vec<Binary>>,
    forms: Vec<Form>,
    origin: Arc<Origin>,
    /// How many rows are in chunks.
    done: u64,
    /// How many rows of the input come before this origin's.
    rows_before: u64,
    /// The size of the last chunk, which the next is likely to have too.
    bytes: usize,
}

impl Chunker {
    pub fn new(names: Vec<String>, types: &[ColumnType], origin: Arc<Origin>) -> Result<Self> {
        assert_eq!(names.len(), types.len(), "a type for each column");
        if names.len() > MAX_COLUMNS {
            let count = names.len();
            return Err(Error::input(format!(
                "the input has {count} columns; the most is {MAX_COLUMNS}"
            )));
        }
        let binary = types.iter().map(|to| Binary::of(&to.wire)).collect();
        let forms = types.iter().map(|to| Form::of(&to.wire)).collect();
        Ok(Self {
            names,
            binary,
            forms,
            origin,
            done: 0,
            rows_before: 0,
            bytes: 0,
        })
    }

    /// For an origin that follows so many rows of the input.
    #[cfg(feature = "parquet")]
    pub fn after(self, rows_before: u64) -> Self {
        Self {
            rows_before,
            ..self
        }
    }

    /// Leaves all values to the server's text input.
    #[cfg(feature = "parquet")]
    pub fn only_text(self) -> Self {
        Self {
            binary: None,
            ..self
        }
    }

    /// How many rows of the input are in chunks, with those of earlier origins.
    #[cfg(feature = "parquet")]
    pub fn rows_so_far(&self) -> u64 {
        self.rows_before + self.done
    }

    /// Where the next row is.
    pub fn place(&self) -> Place {
        self.place_of(self.done + 1)
    }

    fn place_of(&self, number: u64) -> Place {
        self.origin
            .place(number)
            .numbered(self.rows_before + number)
    }

    /// The next chunk of `batch`, while it has rows.
    pub fn next(&mut self, batch: &mut Pending) -> Result<Option<Chunk>> {
        if batch.rows.is_empty() {
            return Ok(None);
        }
        let chunk = match self.binary_rows(batch) {
            Some(rows) => rows.finish(CopyFormat::Binary, &self.origin),
            None => self
                .text_rows(batch)?
                .finish(CopyFormat::Text, &self.origin),
        };
        if let Some(chunk) = &chunk {
            batch.rows.start += chunk.ends.len();
            self.done += chunk.ends.len() as u64;
            self.bytes = chunk.data.len().min(CHUNK_BYTES);
        }
        Ok(chunk)
    }

    fn binary_rows(&self, batch: &Pending) -> Option<Rows> {
        let encoders = self.binary.as_ref()?;
        let mut rows =
            Rows::with_capacity(batch.rows.len().min(1 << 13), self.bytes + self.bytes / 8);
        let mut scratch = String::new();
        for (row, place) in batch.rows.clone().zip(self.done + 1..) {
            rows.begin_binary(encoders.len());
            for (column, encoder) in batch.columns.iter().zip(encoders) {
                match &column.get(row) {
                    Value::Null => rows.binary_null(),
                    value if is_too_long(value) => return None,
                    value => rows.binary_field(|out| encoder.encode(value, &mut scratch, out))?,
                }
            }
            rows.end_row(place);
            if rows.is_full() {
                break;
            }
        }
        Some(rows)
    }

    fn text_rows(&self, batch: &Pending) -> Result<Rows> {
        let mut rows = Rows::default();
        let mut text = String::new();
        let mut spans = Vec::new();
        for (row, place) in batch.rows.clone().zip(self.done + 1..) {
            text.clear();
            for ((column, &form), name) in batch.columns.iter().zip(&self.forms).zip(&self.names) {
                let value = column.get(row);
                if is_too_long(&value) {
                    return Err(too_long().at_value(&self.place_of(place), name));
                }
                let start = text.len();
                write(&value, form, &mut text).expect("a string takes any text");
                // The server would refuse the line before it knows the column.
                if text[start..].contains('\0') {
                    let error = Error::input(format!(
                        "{} holds a NUL, which Postgres cannot store; remove it",
                        shown(&text[start..])
                    ));
                    return Err(error.at_value(&self.place_of(place), name));
                }
                spans.push((!matches!(value, Value::Null)).then_some(start..text.len()));
            }
            rows.text_fields(spans.drain(..).map(|span| span.map(|span| &text[span])));
            rows.end_row(place);
            if rows.is_full() {
                break;
            }
        }
        Ok(rows)
    }
}
