//! What an ISO time loses in a column that has no offset, or no time of day.

use chrono::{Datelike, MappedLocalTime, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use postgres_types::Type;

use crate::source::encode::datetime::Moment;

/// The part of a time that the server drops in silence.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    TimeOfDay,
    Offset,
    /// That of a time with no date.
    ClockOffset,
}

/// A time as it is written. Any part may be empty.
pub(super) struct Parts<'a> {
    pub date: &'a str,
    pub clock: &'a str,
    pub zone: &'a str,
}

impl Cut {
    pub fn of(ty: &Type) -> Option<Self> {
        match *ty {
            Type::DATE => Some(Self::TimeOfDay),
            Type::TIMESTAMP => Some(Self::Offset),
            Type::TIME => Some(Self::ClockOffset),
            _ => None,
        }
    }

    pub fn part(self) -> &'static str {
        match self {
            Self::TimeOfDay => "time of day",
            Self::Offset | Self::ClockOffset => "offset",
        }
    }

    /// Midnight and UTC are no loss.
    #[inline]
    pub fn drops_from(self, value: &str) -> bool {
        match self {
            Self::TimeOfDay => value.len() > 10 && has_figure(Parts::of(value).clock),
            Self::Offset | Self::ClockOffset => !is_utc(Parts::of(value).zone),
        }
    }
}

impl<'a> Parts<'a> {
    #[inline]
    pub fn of(value: &'a str) -> Self {
        let value = value.trim_ascii();
        let bytes = value.as_bytes();
        let (date, rest) = match bytes.iter().position(|byte| b" Tt:".contains(byte)) {
            // Such as `infinity`.
            _ if !bytes.first().is_some_and(u8::is_ascii_digit) => (value, ""),
            Some(at) if bytes[at] == b':' => ("", value),
            Some(at) => (&value[..at], value[at + 1..].trim_ascii_start()),
            None => (value, ""),
        };
        let is_clock = |byte: &u8| matches!(byte, b'0'..=b':' | b'.');
        let (clock, zone) = rest.split_at(rest.bytes().take_while(is_clock).count());
        Self { date, clock, zone }
    }
}

fn has_figure(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'1'..=b'9'))
}

/// Whether all that follows a clock leaves it in UTC, if in any zone.
#[inline]
fn is_utc(zone: &str) -> bool {
    const HARMLESS: [&str; 9] = ["Z", "UTC", "GMT", "Etc/UTC", "Zulu", "AM", "PM", "AD", "BC"];
    zone.split_ascii_whitespace().all(|word| {
        let is_zero = word.starts_with(['+', '-']) && !has_figure(word);
        is_zero
            || HARMLESS
                .iter()
                .any(|harmless| harmless.eq_ignore_ascii_case(word))
    })
}

/// The same instant in UTC, with no offset. `None` unless it has one in figures, other than zero.
pub(super) fn in_utc(value: &str) -> Option<String> {
    let Parts { date, clock, zone } = Parts::of(value);
    if is_utc(zone) {
        return None;
    }
    // The fraction may be finer than a `Moment`, and no offset changes it.
    let (seconds, fraction) = clock.split_at(clock.find('.').unwrap_or(clock.len()));
    let moment = Moment::parse(&format!("{date} {seconds}{zone}"))?;
    let utc = utc_of(&moment)?;
    let (is_common_era, year) = utc.year_ce();
    let era = if is_common_era { "" } else { " BC" };
    let rest = utc.format("%m-%d %H:%M:%S");
    Some(format!("{year:04}-{rest}{fraction}{era}"))
}

/// Whether this is a time with no offset that the zone's clocks skip.
pub(super) fn is_skipped(value: &str, zone: Tz) -> bool {
    let moment = Moment::parse(value).filter(|_| Parts::of(value).zone.is_empty());
    let local = moment.as_ref().and_then(utc_of);
    local.is_some_and(|local| zone.offset_from_local_datetime(&local) == MappedLocalTime::None)
}

fn utc_of(moment: &Moment) -> Option<NaiveDateTime> {
    let epoch = NaiveDate::from_ymd_opt(2000, 1, 1)?.and_hms_opt(0, 0, 0)?;
    epoch.checked_add_signed(TimeDelta::microseconds(moment.utc()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn midnight_and_utc_are_no_loss() {
        let cases = [
            ("2026-01-31", false, false),
            ("2026-01-31 00:00:00.000+00:00", false, false),
            ("0044-03-15 BC", false, false),
            ("-INFINITY", false, false),
            ("2026-01-31T08:00Z", true, false),
            ("2026-01-31T00:00:00+02", false, true),
            ("2026-01-31 00:00:00.5 Europe/Oslo", true, true),
        ];
        for (value, time, offset) in cases {
            let dropped = [Cut::TimeOfDay, Cut::Offset].map(|cut| cut.drops_from(value));
            assert_eq!(dropped, [time, offset], "{value}");
        }
    }

    #[test]
    fn an_offset_in_figures_converts_with_every_digit() {
        let utc = in_utc("2026-01-01T01:30:00.123456789+02:00");
        assert_eq!(utc.unwrap(), "2025-12-31 23:30:00.123456789");
        assert_eq!(in_utc("2026-01-01 01:30 CET"), None);
        let ends = ["9999-12-31T23:00:00-05:00", "0001-01-01T00:00:00+01:00"];
        assert_eq!(
            ends.map(|value| in_utc(value).unwrap()),
            ["10000-01-01 04:00:00", "0001-12-31 23:00:00 BC"]
        );
    }
}
