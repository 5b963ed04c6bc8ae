//! Days, months and years as they pass in a time zone, with daylight saving.

use chrono::{
    DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone,
};
use chrono_tz::Tz;

use super::layout::Scheme;
use crate::sql::Expr;

/// The first instant at which the zone's clocks show this time or a later one, in microseconds since
/// 1970.
pub(crate) fn first_instant(zone: Tz, local: NaiveDateTime) -> Option<i128> {
    // Clocks have skipped a whole day at most.
    let mut later =
        (0..=24 * 60).map(|minutes| local.checked_add_signed(TimeDelta::minutes(minutes)));
    let instant = later.find_map(|local| zone.from_local_datetime(&local?).earliest())?;
    Some(instant.timestamp_micros().into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Calendar {
    /// A day, a month or a year.
    pub unit: Scheme,
    pub zone: Tz,
}

impl Calendar {
    /// The local date of a point.
    pub fn date(self, point: i128) -> Option<NaiveDate> {
        let instant = DateTime::from_timestamp_micros(point.try_into().ok()?)?;
        let offset = self.zone.offset_from_utc_datetime(&instant.naive_utc());
        let local = instant
            .naive_utc()
            .checked_add_offset(chrono::Offset::fix(&offset))?;
        Some(local.date())
    }

    /// The range that holds `point`.
    pub fn range(self, point: i128) -> Option<(i128, i128)> {
        let date = self.date(point)?;
        let mut first = match self.unit {
            Scheme::Year => date.with_ordinal(1)?,
            Scheme::Month => date.with_day(1)?,
            _ => date,
        };
        let start = |date: NaiveDate| first_instant(self.zone, date.and_time(NaiveTime::MIN));
        // Where the clocks go back across midnight, the old date returns after the new has begun.
        if start(self.next(first)?)? <= point {
            first = self.next(first)?;
        }
        Some((start(first)?, start(self.next(first)?)?))
    }

    /// SQL whose value differs between any two of its ranges, if the server has our rules for the zone.
    pub fn bucket(self, key: &Expr) -> Expr {
        let unit = match self.unit {
            Scheme::Year => "year",
            Scheme::Month => "month",
            _ => "day",
        };
        let local = Expr::call("timezone", [Expr::literal(self.zone.name()), key.clone()]);
        Expr::call("date_trunc", [Expr::literal(unit), local])
    }

    fn next(self, first: NaiveDate) -> Option<NaiveDate> {
        match self.unit {
            Scheme::Year => first.checked_add_months(Months::new(12)),
            Scheme::Month => first.checked_add_months(Months::new(1)),
            _ => first.checked_add_days(Days::new(1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_lasts_as_long_as_the_clocks_make_it() {
        let cases = [
            (
                "America/New_York",
                "2026-03-08 12:00:00+00",
                "2026-03-08 05:00:00+00",
                23,
            ),
            (
                "America/New_York",
                "2026-11-02 04:30:00+00",
                "2026-11-01 04:00:00+00",
                25,
            ),
            // Midnight is skipped.
            (
                "America/Santiago",
                "2026-09-06 12:00:00+00",
                "2026-09-06 04:00:00+00",
                23,
            ),
            // At 00:01 the clocks went back to the day before.
            (
                "America/St_Johns",
                "2006-10-29 03:00:00+00",
                "2006-10-29 02:30:00+00",
                25,
            ),
        ];
        for (zone, time, start, hours) in cases {
            let days = Calendar {
                unit: Scheme::Day,
                zone: zone.parse().unwrap(),
            };
            let point = |text| {
                let time = DateTime::parse_from_str(text, "%F %T%#z").unwrap();
                i128::from(time.timestamp_micros())
            };
            let day = (point(start), point(start) + hours * 3_600_000_000);
            assert_eq!(days.range(point(time)), Some(day), "{zone} {time}");
        }
    }
}
