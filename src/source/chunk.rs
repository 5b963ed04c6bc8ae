//! Frames values as COPY rows, in either format.

use std::sync::Arc;

use super::feed::{Chunk, CopyFormat, Origin};

/// How much a source gathers before it hands over a chunk.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;

/// The most columns that an input can have. A table can have 1,600, and the staging table needs one
/// to number the rows.
pub(crate) const MAX_COLUMNS: usize = 1599;

/// Rows in the making. They grow from nothing, so a small write allocates little.
#[derive(Default)]
pub(crate) struct Rows {
    data: Vec<u8>,
    ends: Vec<usize>,
    places: Vec<u64>,
}

impl Rows {
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self {
            data: Vec::with_capacity(bytes),
            ends: Vec::with_capacity(rows),
            places: Vec::with_capacity(rows),
        }
    }

    pub fn is_full(&self) -> bool {
        self.data.len() >= CHUNK_BYTES
    }

    /// Begins a binary row of at most [`MAX_COLUMNS`] fields.
    #[inline]
    pub fn begin_binary(&mut self, fields: usize) {
        self.data.extend_from_slice(&(fields as i16).to_be_bytes());
    }

    #[inline]
    pub fn binary_null(&mut self) {
        self.data.extend_from_slice(&(-1_i32).to_be_bytes());
    }

    /// Adds the field that `write` appends. `None`, with the row left unusable, if `write` declines
    /// or the value is too long for the protocol.
    #[inline]
    pub fn binary_field(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<()> {
        length_prefixed(&mut self.data, write)
    }

    /// Adds the value of the column `ABSENT`, which has a byte for each other column.
    pub fn binary_mask(&mut self, mask: &[u8]) {
        self.data
            .extend_from_slice(&(mask.len() as i32).to_be_bytes());
        self.data.extend_from_slice(mask);
    }

    /// Adds the fields of a whole row in the text format.
    #[cfg(any(feature = "files", feature = "arrow"))]
    pub fn text_fields<'a>(&mut self, values: impl Iterator<Item = Option<&'a str>>) {
        for (position, value) in values.enumerate() {
            if position > 0 {
                self.data.push(b'\t');
            }
            match value {
                Some(value) => escape(value.as_bytes(), &mut self.data),
                None => self.data.extend_from_slice(b"\\N"),
            }
        }
        self.data.push(b'\n');
    }

    #[inline]
    pub fn end_row(&mut self, place: u64) {
        self.ends.push(self.data.len());
        self.places.push(place);
    }

    /// The chunk, unless it has no rows.
    pub fn finish(self, format: CopyFormat, origin: &Arc<Origin>) -> Option<Chunk> {
        (!self.ends.is_empty()).then(|| self.into_chunk(format, origin))
    }

    pub fn into_chunk(self, format: CopyFormat, origin: &Arc<Origin>) -> Chunk {
        Chunk {
            format,
            data: self.data,
            ends: self.ends,
            places: self.places,
            origin: Arc::clone(origin),
            doubtful: Vec::new(),
            rejects: Vec::new(),
        }
    }

    /// Forgets the row that has been begun.
    #[cfg(feature = "files")]
    pub fn give_up_row(&mut self) {
        self.data.truncate(self.ends.last().copied().unwrap_or(0));
    }
}

/// Appends what `write` does, behind its length.
#[inline]
pub(super) fn length_prefixed(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    out.extend_from_slice(&[0; 4]);
    let start = out.len();
    write(out)?;
    let length = i32::try_from(out.len() - start).ok()?;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Some(())
}

#[cfg(any(feature = "files", feature = "arrow"))]
fn escape(mut value: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = value
        .iter()
        .position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r'))
    {
        out.extend_from_slice(&value[..at]);
        out.extend_from_slice(match value[at] {
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => b"\\\\",
        });
        value = &value[at + 1..];
    }
    out.extend_from_slice(value);
}

/// A value as an error message shows it: quoted, on one line, and cut if it is long.
pub(crate) fn shown(value: &str) -> String {
    match value.char_indices().nth(80) {
        Some((cut, _)) => format!("{:?}...", &value[..cut]),
        None => format!("{value:?}"),
    }
}
