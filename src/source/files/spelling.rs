//! Lets through only spellings that mean one thing, whatever the server's settings.

use postgres_types::{Kind, Type};

use super::batch::Batch;
use crate::error::Result;
use crate::source::encode::split_digits;
use crate::types::ColumnType;

/// How the values of each column must be spelt.
pub(super) struct Spellings(Vec<Spelling>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spelling {
    Any,
    /// Year first. The server would read `03/04/2026` by its DateStyle.
    IsoDate,
    /// An array or a range of such dates.
    IsoDates,
}

impl Spellings {
    pub fn of(types: &[ColumnType]) -> Self {
        Self(types.iter().map(|column| Spelling::of(&column.wire)).collect())
    }

    /// The batch with every value in a spelling that the server reads as it was meant.
    pub fn apply(&self, batch: Batch) -> Result<Batch> {
        for (column, spelling) in self.0.iter().enumerate() {
            let allowed = match spelling {
                Spelling::Any => continue,
                Spelling::IsoDate => is_iso_date,
                Spelling::IsoDates => are_iso_dates,
            };
            if let Some((place, value)) = batch.column(column).find(|(_, value)| !allowed(value)) {
                let why = "is not an ISO date; write dates as year-month-day, such as 2026-01-31";
                return Err(batch.bad_value(place, column, value, why));
            }
        }
        Ok(batch)
    }
}

impl Spelling {
    fn of(wire: &Type) -> Self {
        match wire.kind() {
            Kind::Domain(inner) => Self::of(inner),
            Kind::Array(inner) | Kind::Range(inner) | Kind::Multirange(inner) => match Self::of(inner) {
                Self::Any => Self::Any,
                Self::IsoDate | Self::IsoDates => Self::IsoDates,
            },
            _ if matches!(*wire, Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ) => Self::IsoDate,
            _ => Self::Any,
        }
    }
}

/// Only the order of the fields is settled here. The rest is for the encoder or the server to judge.
fn is_iso_date(value: &str) -> bool {
    let value = value.trim_ascii();
    match split_digits(value.as_bytes()) {
        (year, [b'-', b'0'..=b'9', ..]) => year.len() >= 4,
        (compact, [] | [b'T' | b' ', ..]) if compact.len() == 8 => true,
        _ => ["infinity", "+infinity", "-infinity", "epoch"]
            .iter()
            .any(|word| value.eq_ignore_ascii_case(word)),
    }
}

fn are_iso_dates(value: &str) -> bool {
    // An array may begin with its bounds: `[0:1]={...}`.
    let value = value.split_once('=').map_or(value, |(_, elements)| elements);
    let mut pieces = value.split(['{', '}', '[', ']', '(', ')', ',', '"', '\\']).map(str::trim_ascii);
    let no_date = |piece: &str| ["", "null", "empty"].iter().any(|word| piece.eq_ignore_ascii_case(word));
    pieces.all(|piece| no_date(piece) || is_iso_date(piece))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dates_with_the_year_first_pass() {
        for date in
            ["2026-01-31", " 2026-1-3 ", "20260131", "0044-03-15 BC", "2026-01-31 1:00 CET", "-infinity"]
        {
            assert!(is_iso_date(date), "{date}");
        }
        for date in ["03/04/2026", "03-04-2026", "26-03-04", "3.4.2026", "260304", "today", ""] {
            assert!(!is_iso_date(date), "{date}");
        }
    }

    #[test]
    fn dates_inside_arrays_and_ranges_are_held_to_the_same() {
        assert_eq!(Spelling::of(&Type::TSTZ_RANGE_ARRAY), Spelling::IsoDates);
        assert_eq!(Spelling::of(&Type::INT4_ARRAY), Spelling::Any);
        for dates in ["{}", "[0:1]={2026-01-31,NULL}", "[\"2026-01-31 10:00+00\",)", "empty"] {
            assert!(are_iso_dates(dates), "{dates}");
        }
        assert!(!are_iso_dates("[2026-01-31,03/04/2026)"));
    }
}
