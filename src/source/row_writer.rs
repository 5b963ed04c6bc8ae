//! Encodes the fields of Rust rows for the columns that will store them.

use std::sync::Arc;

use bytes::BytesMut;
use postgres_types::{Format, IsNull, ToSql, Type};

use super::chunk::{MAX_COLUMNS, Rows, shown};
use super::encode::Encoder;
use super::feed::{Chunk, CopyFormat, Origin};
use super::rust_type::{EncodedAs, encoded_as};
use crate::error::{Error, ErrorKind, Result, with_causes};
use crate::types::ColumnType;

/// Takes the values of a record, one after another.
pub struct RowWriter {
    columns: Vec<Column>,
    rows: Rows,
    /// `ToSql` writes here, because some values need a second step.
    scratch: BytesMut,
    origin: Arc<Origin>,
    /// The number of the row being written, from 1.
    number: u64,
    position: usize,
}

/// How one field is encoded.
pub(super) struct Column {
    name: &'static str,
    type_name: String,
    /// The type that `ToSql` is asked for.
    asked: Type,
    /// Whether that is `text` in place of the column's own type.
    via_text: bool,
    encoder: Option<Encoder>,
}

impl Column {
    pub fn new(name: &'static str, accepts: fn(&Type) -> bool, target: &ColumnType) -> Result<Self> {
        let (asked, via_text) = match encoded_as(accepts, &target.wire) {
            Some(EncodedAs::Itself(wire)) => (wire.clone(), false),
            Some(EncodedAs::Text) => (Type::TEXT, true),
            None => {
                let message = format!(
                    "column {name:?}: the field's Rust type cannot be written as {}; change one of the two",
                    target.name
                );
                return Err(Error::new(ErrorKind::SchemaMismatch, message));
            }
        };
        Ok(Self { name, type_name: target.name.clone(), asked, via_text, encoder: Encoder::of(&target.wire) })
    }

    fn encode<T: ToSql>(&self, value: &T, scratch: &mut BytesMut, rows: &mut Rows) -> Result<()> {
        scratch.clear();
        let written = value.to_sql(&self.asked, scratch).map_err(|cause| {
            let message = format!("cannot be written as {}: {}", self.type_name, with_causes(&*cause));
            Error::input(message).caused_by(cause)
        })?;
        if let IsNull::Yes = written {
            rows.binary_null();
            return Ok(());
        }
        if self.via_text || matches!(value.encode_format(&self.asked), Format::Text) {
            return self.parse(scratch, rows);
        }
        let copy = |out: &mut Vec<u8>| {
            out.extend_from_slice(scratch);
            Some(())
        };
        rows.binary_field(copy).ok_or_else(|| Error::input("the value is larger than Postgres can store"))
    }

    fn parse(&self, text: &[u8], rows: &mut Rows) -> Result<()> {
        let parsed = rows.binary_field(|out| self.encoder?.encode(std::str::from_utf8(text).ok()?, out));
        parsed.ok_or_else(|| {
            let (value, type_name) = (shown(&String::from_utf8_lossy(text)), &self.type_name);
            Error::input(if self.via_text {
                format!("{value} is not a valid {type_name}")
            } else {
                format!(
                    "the field's ToSql gives {value} in the text format, which cannot be sent as a binary \
                     {type_name}; make it write the binary format"
                )
            })
        })
    }
}

impl RowWriter {
    pub(super) fn new(columns: Vec<Column>) -> Result<Self> {
        if columns.len() > MAX_COLUMNS {
            return Err(Error::input(format!("a row can have at most {MAX_COLUMNS} fields")));
        }
        Ok(Self {
            rows: Rows::with_capacity(64, 4096),
            columns,
            scratch: BytesMut::new(),
            origin: Arc::new(Origin { file: None, unit: "row" }),
            number: 1,
            position: 0,
        })
    }

    /// Writes the next field of the row.
    ///
    /// # Errors
    ///
    /// `InvalidInput`, naming the row and the column, if the value cannot be encoded.
    pub fn value<T: ToSql>(&mut self, value: &T) -> Result<()> {
        let column = &self.columns[self.position];
        self.position += 1;
        let encoded = column.encode(value, &mut self.scratch, &mut self.rows);
        encoded.map_err(|error| error.at(format_args!("{}, column {:?}", self.place(), column.name)))
    }

    /// Adds the row whose values `write` gives.
    pub(super) fn row(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.position = 0;
        self.rows.begin_binary(self.columns.len());
        write(self)?;
        self.rows.end_row(self.number);
        self.number += 1;
        Ok(())
    }

    /// How many rows were written, in all chunks.
    pub(super) fn written(&self) -> u64 {
        self.number - 1
    }

    /// The row that is being written, or else the next.
    pub(super) fn place(&self) -> String {
        self.origin.place(self.number)
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows.is_full()
    }

    pub(super) fn take_chunk(&mut self) -> Option<Chunk> {
        std::mem::take(&mut self.rows).finish(CopyFormat::Binary, &self.origin)
    }
}
