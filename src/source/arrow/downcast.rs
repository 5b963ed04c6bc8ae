//! Makes a column from an array of any type. All downcasts are made here, before the first row.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, OffsetSizeTrait};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};

use super::column::{ByRow, Column, Layout, Value};
use super::time::{DAY, micros};
use super::typing::{BOOL8, JSON, UUID, unsupported};
use crate::error::Result;

impl Column {
    /// `field` says what the values mean. Its type is the array's, except that twelve bytes can
    /// stand for one of Parquet's timestamps or intervals.
    pub fn new(field: &Field, array: &dyn Array) -> Result<Self> {
        Ok(Self {
            nulls: array.nulls().cloned(),
            layout: Layout::of(field, array)?,
        })
    }
}

impl Layout {
    fn of(field: &Field, array: &dyn Array) -> Result<Self> {
        use DataType as D;
        use TimeUnit::*;
        let extension = field.extension_type_name();
        let strings = |layout| {
            if extension == Some(JSON) {
                Self::Json(Box::new(layout))
            } else {
                layout
            }
        };
        let zoned = matches!(field.data_type(), D::Timestamp(_, Some(_)));
        let stamp = |unit| move |count| Value::timestamp(count, unit, zoned);
        let span = |unit| move |count| Value::interval(0, 0, count, unit);
        let child =
            |position: usize, array: &dyn Array| Column::new(child_of(field, position), array);
        let list = |range, items: &dyn Array| {
            child(0, items).map(|items| Self::List(range, Box::new(items)))
        };
        Ok(match *array.data_type() {
            D::Null => Self::Constant(None),
            D::Boolean => {
                let bits = array.as_boolean().values().clone();
                Self::Scalar(Box::new(move |row| Value::Bool(bits.value(row))))
            }
            D::Int8 if extension == Some(BOOL8) => {
                scalar::<Int8Type>(array, |n| Value::Bool(n != 0))
            }
            D::Int8 => integer::<Int8Type>(array),
            D::Int16 => integer::<Int16Type>(array),
            D::Int32 => integer::<Int32Type>(array),
            D::Int64 => integer::<Int64Type>(array),
            D::UInt8 => integer::<UInt8Type>(array),
            D::UInt16 => integer::<UInt16Type>(array),
            D::UInt32 => integer::<UInt32Type>(array),
            D::UInt64 => decimal::<UInt64Type>(array, 0),
            D::Float16 => scalar::<Float16Type>(array, |x| Value::Float4(x.to_f32())),
            D::Float32 => scalar::<Float32Type>(array, Value::Float4),
            D::Float64 => scalar::<Float64Type>(array, Value::Float8),
            D::Decimal32(_, scale) => decimal::<Decimal32Type>(array, scale),
            D::Decimal64(_, scale) => decimal::<Decimal64Type>(array, scale),
            D::Decimal128(_, scale) => decimal::<Decimal128Type>(array, scale),
            D::Decimal256(_, scale) => {
                scalar::<Decimal256Type>(array, move |n| Value::WideDecimal(n, scale))
            }
            D::Date32 => scalar::<Date32Type>(array, Value::date),
            D::Date64 => {
                scalar::<Date64Type>(array, |millis| Value::Date(millis.div_euclid(DAY / 1000)))
            }
            D::Time32(Second) => time::<Time32SecondType>(array, Second),
            D::Time32(Millisecond) => time::<Time32MillisecondType>(array, Millisecond),
            D::Time64(Microsecond) => time::<Time64MicrosecondType>(array, Microsecond),
            D::Time64(Nanosecond) => time::<Time64NanosecondType>(array, Nanosecond),
            D::Timestamp(Second, _) => scalar::<TimestampSecondType>(array, stamp(Second)),
            D::Timestamp(Millisecond, _) => {
                scalar::<TimestampMillisecondType>(array, stamp(Millisecond))
            }
            D::Timestamp(Microsecond, _) => {
                scalar::<TimestampMicrosecondType>(array, stamp(Microsecond))
            }
            D::Timestamp(Nanosecond, _) => {
                scalar::<TimestampNanosecondType>(array, stamp(Nanosecond))
            }
            D::Duration(Second) => scalar::<DurationSecondType>(array, span(Second)),
            D::Duration(Millisecond) => scalar::<DurationMillisecondType>(array, span(Millisecond)),
            D::Duration(Microsecond) => scalar::<DurationMicrosecondType>(array, span(Microsecond)),
            D::Duration(Nanosecond) => scalar::<DurationNanosecondType>(array, span(Nanosecond)),
            D::Interval(IntervalUnit::YearMonth) => {
                scalar::<IntervalYearMonthType>(array, |months| {
                    Value::interval(months, 0, 0, Second)
                })
            }
            D::Interval(IntervalUnit::DayTime) => scalar::<IntervalDayTimeType>(array, |span| {
                Value::interval(0, span.days, span.milliseconds.into(), Millisecond)
            }),
            D::Interval(IntervalUnit::MonthDayNano) => {
                scalar::<IntervalMonthDayNanoType>(array, |span| {
                    Value::interval(span.months, span.days, span.nanoseconds, Nanosecond)
                })
            }
            D::Utf8 => strings(Self::Utf8(array.as_string().clone())),
            D::LargeUtf8 => strings(Self::LargeUtf8(array.as_string().clone())),
            D::Utf8View => strings(Self::Utf8View(array.as_string_view().clone())),
            D::Binary => Self::Binary(array.as_binary().clone()),
            D::LargeBinary => Self::LargeBinary(array.as_binary().clone()),
            D::BinaryView => Self::BinaryView(array.as_binary_view().clone()),
            D::FixedSizeBinary(size) => {
                let array = array.as_fixed_size_binary().clone();
                match (size, field.data_type()) {
                    (12, D::Timestamp(..)) => {
                        Self::Scalar(Box::new(move |row| Value::int96(array.value(row), zoned)))
                    }
                    (12, D::Interval(_)) => Self::Scalar(Box::new(move |row| {
                        Value::parquet_interval(array.value(row))
                    })),
                    (16, _) if extension == Some(UUID) => Self::Uuid(array),
                    _ => Self::FixedBinary(array),
                }
            }
            D::Dictionary(..) if array.as_any_dictionary().values().is_empty() => {
                Self::Constant(None)
            }
            D::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let keys = dictionary.normalized_keys();
                let values = dictionary.values();
                let field = field.clone().with_data_type(values.data_type().clone());
                let values = Column::new(&field, values)?;
                Self::Indirect(Box::new(move |row| keys[row]), Box::new(values))
            }
            D::RunEndEncoded(..) => {
                let runs = runs::<Int16Type>(array)
                    .or(runs::<Int32Type>(array))
                    .or(runs::<Int64Type>(array));
                let (position, values) = runs.ok_or_else(|| unsupported(field))?;
                Self::Indirect(position, Box::new(child(0, values)?))
            }
            D::List(_) => list(
                between(array.as_list::<i32>().offsets()),
                array.as_list::<i32>().values(),
            )?,
            D::LargeList(_) => list(
                between(array.as_list::<i64>().offsets()),
                array.as_list::<i64>().values(),
            )?,
            D::ListView(_) => list(viewed::<i32>(array), array.as_list_view::<i32>().values())?,
            D::LargeListView(_) => {
                list(viewed::<i64>(array), array.as_list_view::<i64>().values())?
            }
            D::FixedSizeList(_, size) => {
                let size = size as usize;
                list(
                    Box::new(move |row| row * size..(row + 1) * size),
                    array.as_fixed_size_list().values(),
                )?
            }
            D::Struct(ref fields) => {
                let mut columns = Vec::new();
                for (at, array) in array.as_struct().columns().iter().enumerate() {
                    columns.push((fields[at].name().clone(), child(at, array)?));
                }
                Self::Struct(columns)
            }
            D::Map(..) => {
                let map = array.as_map();
                let entry = child_of(field, 0);
                let keys = Column::new(child_of(entry, 0), map.keys())?;
                let values = Column::new(child_of(entry, 1), map.values())?;
                Self::Map(between(map.offsets()), Box::new([keys, values]))
            }
            D::Time32(_) | D::Time64(_) | D::Union(..) => return Err(unsupported(field)),
        })
    }
}

fn child_of(field: &Field, position: usize) -> &Field {
    use DataType::*;
    match field.data_type() {
        List(child) | LargeList(child) | ListView(child) | LargeListView(child) => child,
        FixedSizeList(child, _) | Map(child, _) | RunEndEncoded(_, child) => child,
        Struct(fields) => &fields[position],
        _ => field,
    }
}

fn scalar<T: ArrowPrimitiveType>(
    array: &dyn Array,
    value: impl Fn(T::Native) -> Value<'static> + Send + Sync + 'static,
) -> Layout {
    let values = array.as_primitive::<T>().values().clone();
    Layout::Scalar(Box::new(move |row| value(values[row])))
}

fn integer<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Layout {
    scalar::<T>(array, |n| Value::Int(n.into()))
}

fn decimal<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, scale: i8) -> Layout {
    scalar::<T>(array, move |n| Value::Decimal(n.into(), scale))
}

fn time<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, unit: TimeUnit) -> Layout {
    scalar::<T>(array, move |count| Value::Time(micros(count.into(), unit)))
}

/// Each row's position among the values of a run-end encoded array, and those values.
fn runs<T: RunEndIndexType>(array: &dyn Array) -> Option<(ByRow<usize>, &dyn Array)> {
    let runs = array.as_run_opt::<T>()?;
    let ends = runs.run_ends().clone();
    Some((
        Box::new(move |row| ends.get_physical_index(row)),
        runs.values().as_ref(),
    ))
}

/// Each row's items, for lists that lie end to end.
fn between<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>) -> ByRow<Range<usize>> {
    let offsets = offsets.clone();
    Box::new(move |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

/// Each row's items, for lists that each have an offset and a size.
fn viewed<O: OffsetSizeTrait>(array: &dyn Array) -> ByRow<Range<usize>> {
    let lists = array.as_list_view::<O>();
    let offsets = lists.offsets().clone();
    let sizes = lists.sizes().clone();
    Box::new(move |row| offsets[row].as_usize()..offsets[row].as_usize() + sizes[row].as_usize())
}
