//! One value, whatever layout it came in.

use std::ops::Range;

use arrow_buffer::i256;
use arrow_schema::TimeUnit;

use super::column::Column;

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;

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

impl Value<'static> {
    /// DuckDB writes its infinities as the largest count and its negative, here and in timestamps.
    pub fn date(days: i32) -> Self {
        if days.unsigned_abs() == i32::MAX as u32 {
            Self::infinity(days < 0)
        } else {
            Self::Date(days.into())
        }
    }

    pub fn timestamp(count: i64, unit: TimeUnit, zoned: bool) -> Self {
        // In nanoseconds the largest count is an ordinary day in 2262.
        if count.unsigned_abs() == i64::MAX as u64 && unit != TimeUnit::Nanosecond {
            return Self::infinity(count < 0);
        }
        Self::Timestamp {
            micros: micros(count, unit),
            zoned,
        }
    }

    pub fn interval(months: i32, days: i32, count: i64, unit: TimeUnit) -> Self {
        // A span is written as a sign and a size, so it is the size that the server rounds.
        let micros = match unit {
            TimeUnit::Nanosecond if count < 0 => -micros(count.saturating_neg(), unit),
            _ => micros(count, unit),
        };
        Self::Interval {
            months,
            days,
            micros,
        }
    }

    /// Parquet's INT96: nanoseconds since midnight, then a Julian day.
    pub fn int96(bytes: &[u8], zoned: bool) -> Self {
        const JULIAN_1970: i128 = 2_440_588;
        let nanos = i64::from(word(bytes, 1)) << 32 | i64::from(word(bytes, 0) as u32);
        let midnight = (i128::from(word(bytes, 2)) - JULIAN_1970) * i128::from(DAY);
        Self::Timestamp {
            micros: midnight + micros(nanos, TimeUnit::Nanosecond),
            zoned,
        }
    }

    /// Parquet's INTERVAL: months, days and unsigned milliseconds.
    pub fn parquet_interval(bytes: &[u8]) -> Self {
        Self::interval(
            word(bytes, 0),
            word(bytes, 1),
            (word(bytes, 2) as u32).into(),
            TimeUnit::Millisecond,
        )
    }

    fn infinity(negative: bool) -> Self {
        Self::Text(if negative { "-infinity" } else { "infinity" })
    }
}

fn word(bytes: &[u8], position: usize) -> i32 {
    i32::from_le_bytes(bytes.as_chunks().0[position])
}

#[inline]
pub(super) fn micros(count: i64, unit: TimeUnit) -> i128 {
    const BILLION: i64 = 1_000_000_000;
    match unit {
        TimeUnit::Second => i128::from(count) * 1_000_000,
        TimeUnit::Millisecond => i128::from(count) * 1_000,
        TimeUnit::Microsecond => count.into(),
        TimeUnit::Nanosecond => {
            // The server reads a second's fraction as a float, and that decides which way a half goes.
            let fraction = (count.rem_euclid(BILLION) as f64 / 1e9 * 1e6).round_ties_even();
            (count.div_euclid(BILLION) * SECOND + fraction as i64).into()
        }
    }
}
