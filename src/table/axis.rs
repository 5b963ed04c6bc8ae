//! Arithmetic on the types whose ranges pgwright can extend: times and numbers.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use crate::sql::{Bound, Datum, Expr};
use crate::table::calendar::Calendar;
use crate::table::layout::Scheme;

const HOUR: i128 = 3_600_000_000;
const DAY: i128 = 24 * HOUR;

/// A type whose values are points on a line: microseconds since 1970 in UTC, or whole numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    Date,
    Timestamp,
    Timestamptz,
    Number,
}

impl Axis {
    /// The axis of a type, by the name that `format_type` gives it without a modifier.
    pub fn of(type_name: &str) -> Option<Self> {
        match type_name {
            "date" => Some(Self::Date),
            "timestamp without time zone" => Some(Self::Timestamp),
            "timestamp with time zone" => Some(Self::Timestamptz),
            "smallint" | "integer" | "bigint" | "numeric" => Some(Self::Number),
            _ => None,
        }
    }

    /// Reads the server's ISO output. A fraction rounds down.
    pub fn parse(self, text: &str) -> Option<i128> {
        match (self, text.split_once('.')) {
            (Self::Number, Some((whole, fraction))) => {
                let below = text.starts_with('-') && fraction.bytes().any(|digit| digit != b'0');
                Some(whole.parse::<i128>().ok()? - i128::from(below))
            }
            (Self::Number, None) => text.parse().ok(),
            _ => parse_time(text),
        }
    }

    /// Where a bound lies, if exactly on a point. An open end lies at the end of the line.
    pub fn position(self, datum: &Datum) -> Option<i128> {
        match (datum, datum.text()) {
            (Datum::Min, _) | (_, Some("-infinity")) => Some(i128::MIN),
            (Datum::Max, _) | (_, Some("infinity")) => Some(i128::MAX),
            (_, Some(text)) if self == Self::Number => match text.split_once('.') {
                Some((_, fraction)) if fraction.bytes().any(|digit| digit != b'0') => None,
                _ => self.parse(text),
            },
            (_, text) => self.parse(text?),
        }
    }

    /// The point as the server would print it in UTC.
    pub fn format(self, point: i128) -> Option<String> {
        if self == Self::Number {
            return Some(point.to_string());
        }
        let time = civil(point)?;
        let (year, era) = if time.year() < 1 {
            (1 - time.year(), " BC")
        } else {
            (time.year(), "")
        };
        let rest = match self {
            Self::Timestamp => time.format("%m-%d %H:%M:%S%.f"),
            Self::Timestamptz => time.format("%m-%d %H:%M:%S%.f+00"),
            _ => time.format("%m-%d"),
        };
        Some(format!("{year:04}-{rest}{era}"))
    }

    /// The server's text as a report gives it: ISO 8601, in UTC with `Z` if it has a zone.
    pub fn report(self, text: &str) -> String {
        let timed = matches!(self, Self::Timestamp | Self::Timestamptz) && !text.ends_with("BC");
        if timed
            && let Some(point) = self.parse(text)
            && let Some(utc) = self.format(point)
        {
            return utc.replacen(' ', "T", 1).replace("+00", "Z");
        }
        text.to_owned()
    }
}

fn parse_time(text: &str) -> Option<i128> {
    let before_christ = text.ends_with(" BC");
    let text = text.strip_suffix(" BC").unwrap_or(text);
    let (date, time) = text.split_once(' ').unwrap_or((text, "00:00:00"));
    let [year, month, day] = date.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    let year: i32 = year.parse().ok()?;
    let year = if before_christ { 1 - year } else { year };
    let date = NaiveDate::from_ymd_opt(year, month.parse().ok()?, day.parse().ok()?)?;
    let (time, offset) = time.split_at(time.find(['+', '-']).unwrap_or(time.len()));
    let time = NaiveTime::parse_from_str(time, "%H:%M:%S%.f").ok()?;
    let local = date.and_time(time).and_utc().timestamp_micros();
    Some(i128::from(local) - parse_offset(offset)?)
}

/// Reads an offset such as `+05:30`, as microseconds east of UTC. An empty one is zero.
fn parse_offset(text: &str) -> Option<i128> {
    if text.is_empty() {
        return Some(0);
    }
    let mut seconds = 0;
    for (part, unit) in text[1..].split(':').zip([3600, 60, 1]) {
        seconds += part.parse::<i128>().ok()? * unit;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Some(sign * seconds * 1_000_000)
}

/// The date and time of a point, in UTC.
fn civil(point: i128) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp_micros(point.try_into().ok()?)?.naive_utc())
}

/// Months since the start of year 0.
fn month_of(point: i128) -> Option<i32> {
    civil(point).map(|time| time.year() * 12 + time.month0().cast_signed())
}

fn month_start(month: i32) -> Option<i128> {
    let date = NaiveDate::from_ymd_opt(
        month.div_euclid(12),
        month.rem_euclid(12).cast_unsigned() + 1,
        1,
    )?;
    Some(
        date.and_time(NaiveTime::MIN)
            .and_utc()
            .timestamp_micros()
            .into(),
    )
}

/// How a RANGE level is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PartitionInterval {
    /// Ranges of one width, which begin at `phase` plus a multiple of it.
    Fixed { width: i128, phase: i128 },
    /// Ranges of `count` calendar months, which begin in month `phase` plus a multiple of it. Each
    /// month begins `shift` microseconds after it does in UTC.
    Months { count: i32, phase: i32, shift: i128 },
    /// The days, months or years of a zone.
    Local(Calendar),
}

impl PartitionInterval {
    pub fn of(scheme: Scheme) -> Option<Self> {
        match scheme {
            Scheme::Hour => Some(Self::Fixed {
                width: HOUR,
                phase: 0,
            }),
            Scheme::Day => Some(Self::Fixed {
                width: DAY,
                phase: 0,
            }),
            Scheme::Month => Some(Self::Months {
                count: 1,
                phase: 0,
                shift: 0,
            }),
            Scheme::Year => Some(Self::Months {
                count: 12,
                phase: 0,
                shift: 0,
            }),
            Scheme::List | Scheme::Hash(_) => None,
        }
    }

    /// The interval that all these ranges follow. Open-ended ones say nothing.
    pub fn shown_by(axis: Axis, ranges: impl Iterator<Item = (i128, i128)>) -> Option<Self> {
        let mut closed = ranges
            .filter(|(from, to)| *from != i128::MIN && *to != i128::MAX)
            .peekable();
        let &(from, to) = closed.peek()?;
        let width = to.checked_sub(from).filter(|width| *width > 0)?;
        // An hour more or less than whole days or months is daylight saving, in a zone that the
        // bounds do not name.
        let whole = |to: i128| (to - from) % DAY == 0;
        if axis == Axis::Timestamptz && width > 22 * HOUR && (whole(to - HOUR) || whole(to + HOUR))
        {
            return None;
        }
        let mut candidates: Vec<Self> = Self::months(axis, from, to).into_iter().collect();
        candidates.push(Self::Fixed {
            width,
            phase: from.rem_euclid(width),
        });
        for range in closed {
            candidates.retain(|interval| interval.range(range.0) == Some(range));
        }
        candidates.first().copied()
    }

    /// The interval of whole months that has this range, if one does.
    fn months(axis: Axis, from: i128, to: i128) -> Option<Self> {
        // A bound made in another time zone lies up to 14 hours from the start of a month in UTC.
        let slack = match axis {
            Axis::Number => return None,
            Axis::Timestamptz => 14 * HOUR,
            Axis::Date | Axis::Timestamp => 0,
        };
        let first = month_of(from + slack)?;
        let last = month_of(to + slack)?;
        let shift = from - month_start(first)?;
        let aligned = last > first && shift < 28 * DAY && to - month_start(last)? == shift;
        if !aligned {
            return None;
        }
        Some(Self::Months {
            count: last - first,
            phase: first.rem_euclid(last - first),
            shift,
        })
    }

    /// The range that holds `point`.
    pub fn range(self, point: i128) -> Option<(i128, i128)> {
        match self {
            Self::Local(calendar) => calendar.range(point),
            Self::Fixed { width, phase } => {
                let from = point.checked_sub(point.checked_sub(phase)?.rem_euclid(width))?;
                Some((from, from.checked_add(width)?))
            }
            Self::Months {
                count,
                phase,
                shift,
            } => {
                let month = month_of(point.checked_sub(shift)?)?;
                let first = month - (month - phase).rem_euclid(count);
                Some((
                    month_start(first)? + shift,
                    month_start(first + count)? + shift,
                ))
            }
        }
    }

    /// The bound of the range that holds `value`, as the server prints it.
    pub fn bound(self, axis: Axis, value: &str) -> Option<Bound> {
        let (from, to) = self.range(axis.parse(value)?)?;
        Some(Bound::Range(
            vec![Datum::Value(axis.format(from)?)],
            vec![Datum::Value(axis.format(to)?)],
        ))
    }

    /// SQL whose value differs between any two of its ranges.
    pub fn bucket(self, axis: Axis, key: &Expr) -> Expr {
        let duration =
            |micros: i128| Expr::literal(&format!("{micros} microseconds")).cast("interval");
        let utc = || match axis {
            Axis::Timestamptz => Expr::call("timezone", [Expr::literal("UTC"), key.clone()]),
            _ => key.cast("timestamp"),
        };
        match self {
            Self::Local(calendar) => calendar.bucket(key),
            Self::Fixed { width, phase } if axis == Axis::Number => {
                let offset = key
                    .cast("numeric")
                    .op("-", Expr::number(phase))
                    .parenthesized();
                // Division rounds, so count in whole steps and tell the two sides of zero apart.
                let step = |dividend: Expr| Expr::call("div", [dividend, Expr::number(width)]);
                let below = Expr::call("floor", [offset.clone()]).op("-", Expr::number(width - 1));
                Expr::case(
                    [(offset.op("<", Expr::number(0)), step(below))],
                    step(offset),
                )
            }
            Self::Fixed { width, phase } => {
                let origin = Expr::literal("epoch")
                    .cast("timestamp")
                    .op("+", duration(phase));
                Expr::call("date_bin", [duration(width), utc(), origin])
            }
            Self::Months {
                count,
                phase,
                shift,
            } => {
                let unit = if (count, phase) == (12, 0) {
                    "year"
                } else {
                    "month"
                };
                let time = if shift == 0 {
                    utc()
                } else {
                    utc().op("-", duration(shift))
                };
                Expr::call("date_trunc", [Expr::literal(unit), time])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(axis: Axis, siblings: &[(&str, &str)], value: &str) -> Option<(String, String)> {
        let point = |text| axis.parse(text).unwrap();
        let interval = PartitionInterval::shown_by(
            axis,
            siblings.iter().map(|(from, to)| (point(from), point(to))),
        )?;
        let (from, to) = interval.range(point(value))?;
        Some((axis.format(from)?, axis.format(to)?))
    }

    #[test]
    fn a_new_range_copies_its_siblings() {
        let cases = [
            (
                Axis::Date,
                ("2026-02-01", "2026-03-01"),
                "2025-12-31",
                ("2025-12-01", "2026-01-01"),
            ),
            (
                Axis::Date,
                ("2026-02-01", "2026-05-01"),
                "2026-01-31",
                ("2025-11-01", "2026-02-01"),
            ),
            (
                Axis::Date,
                ("2026-01-05", "2026-01-12"),
                "2026-01-01",
                ("2025-12-29", "2026-01-05"),
            ),
            (
                Axis::Date,
                ("2026-01-01", "2027-01-01"),
                "9999-12-31",
                ("9999-01-01", "10000-01-01"),
            ),
            (
                Axis::Date,
                ("2026-01-15", "2026-02-15"),
                "2026-03-14",
                ("2026-02-15", "2026-03-15"),
            ),
            (Axis::Number, ("1", "101"), "-0.5", ("-99", "1")),
            (
                Axis::Timestamptz,
                ("2026-01-01 00:00:00+09", "2026-02-01 00:00:00+09"),
                "2026-02-10 00:00:00+00",
                ("2026-01-31 15:00:00+00", "2026-02-28 15:00:00+00"),
            ),
        ];
        for (axis, sibling, value, (from, to)) in cases {
            assert_eq!(
                next(axis, &[sibling], value),
                Some((from.to_owned(), to.to_owned()))
            );
        }
    }

    #[test]
    fn siblings_that_disagree_show_no_interval() {
        assert_eq!(next(Axis::Number, &[("0", "10"), ("10", "30")], "50"), None);
        let new_york = ("2026-03-01 00:00:00-05", "2026-04-01 00:00:00-04");
        assert_eq!(
            next(Axis::Timestamptz, &[new_york], "2026-04-10 00:00:00+00"),
            None
        );
    }

    #[test]
    fn reports_are_in_utc() {
        assert_eq!(
            Axis::Timestamptz.report("2026-01-01 05:30:00+05:30"),
            "2026-01-01T00:00:00Z"
        );
    }
}
