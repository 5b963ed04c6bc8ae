//! Turns a small input into array parameters.

use bytes::{BufMut, BytesMut};
use postgres_protocol::IsNull;
use postgres_protocol::types::{ArrayDimension, array_to_sql};

use crate::execute::ingest::fields::fields;
use crate::plan::bound::layout::{Array, Element};
use crate::source::feed::Chunk;

/// `None` is NULL.
type Value<'a> = Option<&'a [u8]>;

/// The values of binary rows.
pub(super) struct Cells<'a> {
    /// Row after row.
    values: Vec<Value<'a>>,
    width: usize,
}

impl<'a> Cells<'a> {
    pub fn new(chunks: &'a [Chunk], width: usize) -> Self {
        let rows: usize = chunks.iter().map(|chunk| chunk.ends.len()).sum();
        let mut values = Vec::with_capacity(rows * width);
        for row in chunks.iter().flat_map(Chunk::rows) {
            // A row begins with the number of its fields.
            values.extend(fields(&row[2..]));
        }
        Self { values, width }
    }

    fn rows(&self) -> impl ExactSizeIterator<Item = &[Value<'a>]> {
        self.values.chunks(self.width)
    }

    /// The array in the binary format. `None` if it is too large for that.
    pub fn encode(&self, array: &Array) -> Option<BytesMut> {
        let dimension = ArrayDimension {
            len: self.rows().len().try_into().ok()?,
            lower_bound: 1,
        };
        let put = |row: &[Value<'_>], out: &mut BytesMut| {
            match &array.element {
                Element::Value(at) => match row[*at] {
                    Some(value) => out.put_slice(value),
                    None => return Ok(IsNull::Yes),
                },
                Element::Row(fields) => {
                    out.put_i32(fields.len().try_into()?);
                    for (oid, at) in fields {
                        let value = at.and_then(|at| row[at]);
                        out.put_u32(*oid);
                        out.put_i32(value.map_or(Ok(-1), |value| value.len().try_into())?);
                        out.put_slice(value.unwrap_or_default());
                    }
                }
            }
            Ok(IsNull::No)
        };
        let mut out = BytesMut::with_capacity(20 + 16 * self.rows().len());
        array_to_sql([dimension], array.element_oid, self.rows(), put, &mut out).ok()?;
        Some(out)
    }

    pub fn has_null(&self, position: usize) -> bool {
        self.rows().any(|row| row[position].is_none())
    }

    /// How many rows differ in the bytes at the positions of the `key`. Unless `nulls_match`, each
    /// row with a NULL there differs from all others.
    pub fn distinct(&self, key: &[usize], nulls_match: bool) -> u64 {
        let mut rows: Vec<_> = self.rows().collect();
        if !key.is_empty() {
            let order = |one: &[Value<'_>], other: &[Value<'_>]| {
                key.iter()
                    .map(|at| one[*at])
                    .cmp(key.iter().map(|at| other[*at]))
            };
            let can_match =
                |row: &[Value<'_>]| nulls_match || key.iter().all(|at| row[*at].is_some());
            rows.sort_unstable_by(|one, other| order(one, other));
            rows.dedup_by(|one, other| order(one, other).is_eq() && can_match(one));
        }
        rows.len() as u64
    }
}
