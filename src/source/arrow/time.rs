//! Turns Arrow's and Parquet's dates, times and intervals into values.

use arrow_schema::TimeUnit;

use super::column::Value;

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;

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
            // The server reads a second's fraction as a float, and that decides which way a half
            // goes.
            let fraction = (count.rem_euclid(BILLION) as f64 / 1e9 * 1e6).round_ties_even();
            (count.div_euclid(BILLION) * SECOND + fraction as i64).into()
        }
    }
}
