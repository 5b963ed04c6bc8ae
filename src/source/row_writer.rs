//! Gathers Rust rows into chunks.

use std::sync::Arc;

use bytes::BytesMut;
use postgres_types::ToSql;

use super::chunk::{MAX_COLUMNS, Rows};
use super::feed::{Chunk, CopyFormat, Origin};
use super::rust_column::{Column, Presence};
use crate::error::{Error, OptionName, Place, Result, message};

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
    /// The row's value of the column `ABSENT`, if rows have one.
    mask: Option<Vec<u8>>,
    /// For each column, whether some row has left it unset.
    was_unset: Vec<bool>,
}

impl RowWriter {
    pub(super) fn new(columns: Vec<Column>, marks_absent: bool) -> Result<Self> {
        if columns.len() > MAX_COLUMNS {
            return Err(Error::input(format!(
                "a row can have at most {MAX_COLUMNS} fields"
            )));
        }
        Ok(Self {
            rows: Rows::with_capacity(64, 4096),
            mask: marks_absent.then(|| vec![b'0'; columns.len()]),
            was_unset: vec![false; columns.len()],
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
    /// `InvalidOptions` if it is unset, and the write is not sparse.
    pub fn value<T: ToSql>(&mut self, value: &T) -> Result<()> {
        let column = &self.columns[self.position];
        let name = column.name;
        let written = match column.encode(value, &mut self.scratch, &mut self.rows) {
            Ok(Presence::Given) => Ok(()),
            Ok(Presence::Absent) => self.mark_absent(),
            Err(error) => Err(error),
        };
        self.position += 1;
        written.map_err(|error| error.at_value(&self.place(), name))
    }

    fn mark_absent(&mut self) -> Result<()> {
        let Some(mask) = &mut self.mask else {
            return Err(Error::invalid_options(message!(
                "the field is unset. Set it, or use {} to give it the default in a new row and \
                 leave it alone in an old one",
                OptionName::Sparse
            )));
        };
        mask[self.position] = b'1';
        self.was_unset[self.position] = true;
        Ok(())
    }

    /// Adds the row whose values `write` gives.
    pub(super) fn row(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.position = 0;
        let fields = self.columns.len() + usize::from(self.mask.is_some());
        self.rows.begin_binary(fields);
        write(self)?;
        if let Some(mask) = &mut self.mask {
            self.rows.binary_mask(mask);
            mask.fill(b'0');
        }
        self.rows.end_row(self.number);
        self.number += 1;
        Ok(())
    }

    /// How many rows were written, in all chunks.
    pub(super) fn written(&self) -> u64 {
        self.number - 1
    }

    /// The row that is being written, or else the next.
    pub(super) fn place(&self) -> Place {
        self.origin.place(self.number)
    }

    /// The columns that some row has left unset.
    pub(super) fn unset_columns(&self) -> Vec<String> {
        let columns = self.columns.iter().zip(&self.was_unset);
        columns
            .filter(|(_, was_unset)| **was_unset)
            .map(|(column, _)| column.name.to_owned())
            .collect()
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows.is_full()
    }

    pub(super) fn take_chunk(&mut self) -> Option<Chunk> {
        std::mem::take(&mut self.rows).finish(CopyFormat::Binary, &self.origin)
    }
}
