//! Turns a small input into one array for each column.

use std::sync::LazyLock;

use bytes::{BufMut, BytesMut};
use postgres_protocol::IsNull;
use postgres_protocol::types::{ArrayDimension, array_to_sql};
use postgres_types::{Kind, Type};

use crate::execute::ingest::fields::fields;
use crate::source::feed::Chunk;
use crate::table::types::ColumnType;

/// The values of binary rows.
pub(super) struct Cells<'a> {
    /// Row after row. `None` is NULL.
    values: Vec<Option<&'a [u8]>>,
    width: usize,
}

impl<'a> Cells<'a> {
    pub fn new(chunk: &'a Chunk, width: usize) -> Self {
        let mut values = Vec::with_capacity(chunk.ends.len() * width);
        for row in chunk.rows() {
            // A row begins with the number of its fields.
            values.extend(fields(&row[2..]));
        }
        Self { values, width }
    }

    /// The column at this position, as an array in the binary format.
    pub fn array(&self, position: usize, ty: &ColumnType) -> Option<BytesMut> {
        let rows = self.values.len() / self.width;
        let dimension = ArrayDimension {
            len: rows.try_into().ok()?,
            lower_bound: 1,
        };
        let values = self.values.iter().skip(position).step_by(self.width);
        let bytes: usize = values
            .clone()
            .map(|value| 4 + value.map_or(0, <[u8]>::len))
            .sum();
        let mut array = BytesMut::with_capacity(20 + bytes);
        let put = |value: &Option<&[u8]>, out: &mut BytesMut| {
            let Some(value) = value else {
                return Ok(IsNull::Yes);
            };
            out.put_slice(value);
            Ok(IsNull::No)
        };
        array_to_sql([dimension], ty.base().oid(), values, put, &mut array).ok()?;
        Some(array)
    }

    /// Whether the values at these positions hold no NULL, and differ between any two rows.
    pub fn has_distinct_keys(&self, key: &[usize]) -> bool {
        if key.is_empty() {
            return true;
        }
        let values = self
            .values
            .chunks(self.width)
            .flat_map(|row| key.iter().map(|at| row[*at]));
        let Some(values) = values.collect::<Option<Vec<&[u8]>>>() else {
            return false;
        };
        let mut keys: Vec<&[&[u8]]> = values.chunks(key.len()).collect();
        keys.sort_unstable();
        keys.windows(2).all(|pair| pair[0] != pair[1])
    }
}

/// The built-in array of a type that is no array itself, since `unnest` would flatten that.
pub(super) fn array_of(element: &Type) -> Option<Type> {
    static ARRAYS: LazyLock<Vec<Type>> = LazyLock::new(|| {
        (1..7000)
            .filter_map(Type::from_oid)
            .filter(|ty| ty.name().starts_with('_'))
            .collect()
    });
    ARRAYS
        .iter()
        .find(|array| matches!(array.kind(), Kind::Array(inner) if inner == element))
        .cloned()
}
