//! Gathers Rust rows into chunks.

use std::sync::Arc;

use bytes::BytesMut;
use postgres_types::ToSql;

use super::chunk::{MAX_COLUMNS, Rows};
use super::feed::{Chunk, CopyFormat, Origin};
use super::rust_column::Column;
use crate::error::{Error, Result};

/// Takes the values of a record, one after another.
#[expect(missing_debug_implementations, reason = "only `record!` names it")]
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

impl RowWriter {
    pub(super) fn new(columns: Vec<Column>) -> Result<Self> {
        if columns.len() > MAX_COLUMNS {
            return Err(Error::input(format!(
                "a row can have at most {MAX_COLUMNS} fields"
            )));
        }
        Ok(Self {
            rows: Rows::with_capacity(64, 4096),
            columns,
            scratch: BytesMut::new(),
            origin: Arc::new(Origin {
                file: None,
                unit: "row",
            }),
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
        encoded
            .map_err(|error| error.at(format_args!("{}, column {:?}", self.place(), column.name)))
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
