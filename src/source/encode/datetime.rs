//! ISO 8601 dates and times, counted as Postgres counts them: from 2000-01-01, in days or
//! microseconds.

use chrono::{Datelike, NaiveDate};

use super::{split_digits, value_of};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// The number of 2000-01-01, when 0001-01-01 is day 1.
const EPOCH: i32 = 730_120;

/// A date, perhaps with a time, perhaps with an offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    days: i32,
    /// Microseconds since midnight.
    pub time: Option<i64>,
    /// Microseconds east of UTC.
    pub offset: Option<i64>,
}

impl Moment {
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let (date, rest) = text.as_bytes().split_at_checked(10)?;
        let days = days(date)?;
        let (time, zone) = match rest {
            [] => {
                return Some(Self {
                    days,
                    time: None,
                    offset: None,
                });
            }
            [b' ' | b'T', rest @ ..] => clock(rest)?,
            _ => return None,
        };
        let offset = if zone.is_empty() {
            None
        } else {
            Some(offset(zone)?)
        };
        Some(Self {
            days,
            time: Some(time),
            offset,
        })
    }

    /// The date and time as they were written, with any offset ignored.
    pub fn local(self) -> i64 {
        i64::from(self.days) * DAY + self.time.unwrap_or(0)
    }

    /// The instant. A time with no offset is UTC.
    pub fn utc(self) -> i64 {
        self.local() - self.offset.unwrap_or(0)
    }
}

pub(super) fn date(text: &str) -> Option<i32> {
    days(text.as_bytes())
}

pub(super) fn time(text: &str) -> Option<i64> {
    let (time, rest) = clock(text.as_bytes())?;
    if !rest.is_empty() {
        return None;
    }
    Some(time)
}

#[inline]
fn days(text: &[u8]) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text else {
        return None;
    };
    // Postgres has no year 0.
    let year = value_of(&[y1, y2, y3, y4]).filter(|&year| year > 0)?;
    let date = NaiveDate::from_ymd_opt(year as i32, value_of(&[m1, m2])?, value_of(&[d1, d2])?)?;
    Some(date.num_days_from_ce() - EPOCH)
}

/// Reads `HH:MM[:SS[.ffffff]]`, and gives what follows it.
#[inline]
fn clock(text: &[u8]) -> Option<(i64, &[u8])> {
    let &[h1, h2, b':', m1, m2, ref rest @ ..] = text else {
        return None;
    };
    let minutes = below(24, [h1, h2])? * 60 + below(60, [m1, m2])?;
    let &[b':', s1, s2, ref rest @ ..] = rest else {
        return Some((minutes * 60 * SECOND, rest));
    };
    let time = (minutes * 60 + below(60, [s1, s2])?) * SECOND;
    let [b'.', rest @ ..] = rest else {
        return Some((time, rest));
    };

    let (digits, rest) = split_digits(rest);
    let (kept, finer) = digits.split_at(digits.len().min(6));
    // The server rounds finer digits through a float, so those values are left to it.
    if kept.is_empty() || finer.len() > 3 || finer.iter().any(|&digit| digit != b'0') {
        return None;
    }
    let micros = i64::from(value_of(kept)?) * 10_i64.pow(6 - kept.len() as u32);
    Some((time + micros, rest))
}

fn offset(text: &[u8]) -> Option<i64> {
    let (sign, size) = match text.strip_prefix(b" ").unwrap_or(text) {
        b"Z" | b"UTC" => return Some(0),
        [b'+', size @ ..] => (1, size),
        [b'-', size @ ..] => (-1, size),
        _ => return None,
    };
    let (hours, minutes) = match *size {
        [h1, h2] => ([h1, h2], *b"00"),
        [h1, h2, m1, m2] | [h1, h2, b':', m1, m2] => ([h1, h2], [m1, m2]),
        _ => return None,
    };
    Some(sign * (below(16, hours)? * 60 + below(60, minutes)?) * 60 * SECOND)
}

#[inline]
fn below(limit: u32, digits: [u8; 2]) -> Option<i64> {
    value_of(&digits)
        .filter(|&value| value < limit)
        .map(i64::from)
}
