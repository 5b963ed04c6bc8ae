//! Columns and their values. The two types are recursive, since a list, a struct or a map is a
//! value that holds further columns.

use std::ops::Range;

use arrow_array::{
    BinaryArray, BinaryViewArray, FixedSizeBinaryArray, LargeBinaryArray, LargeStringArray,
    StringArray, StringViewArray,
};
use arrow_buffer::{NullBuffer, i256};

/// Reads one row of an array whose type is no longer named.
pub(super) type ByRow<T> = Box<dyn Fn(usize) -> T + Send + Sync>;

/// One value, whatever layout it came in.
///
/// Times are in microseconds. They and dates count from 1970, and are wide enough for any input, so
/// that the server can be told what it refuses.
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float4(f32),
    Float8(f64),
    /// Digits and a scale.
    Decimal(i128, i8),
    WideDecimal(i256, i8),
    Text(&'a str),
    Json(&'a str),
    Bytes(&'a [u8]),
    Uuid(&'a [u8]),
    Date(i64),
    Time(i128),
    Timestamp {
        micros: i128,
        zoned: bool,
    },
    Interval {
        months: i32,
        days: i32,
        micros: i128,
    },
    List(&'a Column, Range<usize>),
    /// The fields, and the row to take from each.
    Struct(&'a [(String, Column)], usize),
    /// The keys and the values.
    Map(&'a [Column; 2], Range<usize>),
}

/// An array that is ready to be read row by row. It shares the array's buffers.
pub(crate) struct Column {
    pub(super) nulls: Option<NullBuffer>,
    pub(super) layout: Layout,
}

/// How the values of a column are stored.
pub(super) enum Layout {
    Scalar(ByRow<Value<'static>>),
    Constant(Option<String>),
    Utf8(StringArray),
    LargeUtf8(LargeStringArray),
    Utf8View(StringViewArray),
    Json(Box<Layout>),
    Binary(BinaryArray),
    LargeBinary(LargeBinaryArray),
    BinaryView(BinaryViewArray),
    FixedBinary(FixedSizeBinaryArray),
    Uuid(FixedSizeBinaryArray),
    /// Each row's position among the values of a dictionary or of runs.
    Indirect(ByRow<usize>, Box<Column>),
    List(ByRow<Range<usize>>, Box<Column>),
    Struct(Vec<(String, Column)>),
    Map(ByRow<Range<usize>>, Box<[Column; 2]>),
}

impl Column {
    /// The same text in every row.
    #[cfg(feature = "parquet")]
    pub fn constant(text: Option<String>) -> Self {
        Self {
            nulls: None,
            layout: Layout::Constant(text),
        }
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Value<'_> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        self.layout.get(row)
    }
}

impl Layout {
    #[inline]
    fn get(&self, row: usize) -> Value<'_> {
        match self {
            Self::Scalar(value) => value(row),
            Self::Constant(text) => text.as_deref().map_or(Value::Null, Value::Text),
            Self::Utf8(array) => Value::Text(array.value(row)),
            Self::LargeUtf8(array) => Value::Text(array.value(row)),
            Self::Utf8View(array) => Value::Text(array.value(row)),
            Self::Json(strings) => match strings.get(row) {
                Value::Text(text) => Value::Json(text),
                other => other,
            },
            Self::Binary(array) => Value::Bytes(array.value(row)),
            Self::LargeBinary(array) => Value::Bytes(array.value(row)),
            Self::BinaryView(array) => Value::Bytes(array.value(row)),
            Self::FixedBinary(array) => Value::Bytes(array.value(row)),
            Self::Uuid(array) => Value::Uuid(array.value(row)),
            Self::Indirect(position, values) => values.get(position(row)),
            Self::List(range, items) => Value::List(items, range(row)),
            Self::Struct(fields) => Value::Struct(fields, row),
            Self::Map(range, entries) => Value::Map(entries, range(row)),
        }
    }
}
