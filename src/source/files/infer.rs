//! The narrowest column type that holds every value and loses nothing of any.

use super::batch::Batch;
use crate::source::encode::datetime::Moment;
use crate::source::encode::number::Decimal;

/// What the values seen so far say about some of the columns.
pub(super) struct Inference(Vec<(usize, Option<Inferred>)>);

/// Within numbers, and within times, a later one holds all the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Inferred {
    Boolean,
    Bigint,
    Numeric,
    Date,
    Timestamp,
    Timestamptz,
    Text,
}

impl Inference {
    pub fn new(columns: &[usize]) -> Self {
        Self(columns.iter().map(|&column| (column, None)).collect())
    }

    pub fn observe(&mut self, batch: &Batch) {
        for (column, so_far) in &mut self.0 {
            for (_, value) in batch.column(*column) {
                if *so_far == Some(Inferred::Text) {
                    break;
                }
                let this = Inferred::of(value);
                *so_far = Some(so_far.map_or(this, |before| before.widened(this)));
            }
        }
    }

    /// As `format_type` spells them. A column with no values is text.
    pub fn types(&self) -> Vec<String> {
        self.0.iter().map(|(_, found)| found.unwrap_or(Inferred::Text).name().to_owned()).collect()
    }
}

impl Inferred {
    fn of(value: &str) -> Self {
        if let Some(number) = Decimal::parse(value) {
            // A plus or a leading zero marks a code, such as a phone number, and a number would drop it.
            if value.starts_with('+') || matches!(number.whole, [b'0', _, ..]) {
                return Self::Text;
            }
            return if value.parse::<i64>().is_ok() { Self::Bigint } else { Self::Numeric };
        }
        match Moment::parse(value) {
            Some(moment) if moment.offset.is_some() => Self::Timestamptz,
            Some(moment) if moment.time.is_some() => Self::Timestamp,
            Some(_) => Self::Date,
            None if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") => {
                Self::Boolean
            }
            None => Self::Text,
        }
    }

    fn widened(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (narrow, wide) if narrow == wide => wide,
            (Self::Bigint, wide @ Self::Numeric) | (Self::Date | Self::Timestamp, wide) => wide,
            _ => Self::Text,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Bigint => "bigint",
            Self::Numeric => "numeric",
            Self::Date => "date",
            Self::Timestamp => "timestamp without time zone",
            Self::Timestamptz => "timestamp with time zone",
            Self::Text => "text",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Inferred::{self, *};

    #[test]
    fn a_column_gets_the_narrowest_type_that_loses_nothing() {
        let cases: [(&[&str], Inferred); 11] = [
            (&["true", "FALSE"], Boolean),
            (&["0", "-9223372036854775808"], Bigint),
            (&["1", "9223372036854775808"], Numeric),
            (&["1", "1e3", "-0.50", ".5"], Numeric),
            (&["2026-01-01"], Date),
            (&["2026-01-01", "2026-01-01 10:00:00.123456000"], Timestamp),
            (&["2026-01-01T10:00Z", "2026-01-01 10:00", "2026-01-01"], Timestamptz),
            (&["true", "1"], Text),
            (&["1.5", "2026-01-01"], Text),
            (&["2026-01-01", "true"], Text),
            (&["2026-01-01", "soon"], Text),
        ];
        for (values, expected) in cases {
            let inferred = values.iter().map(|value| Inferred::of(value)).reduce(Inferred::widened);
            assert_eq!(inferred, Some(expected), "{values:?}");
        }
    }

    #[test]
    fn a_value_that_a_type_would_change_is_text() {
        let numbers = ["007", "-01.5", "+1", " 1", "1 ", "1.", "1,000", "1e99999", "NaN"];
        let others = ["", "t", "yes", "2026-02-30", "03/04/2026", "2026-01-01 10:00:00.1234567"];
        for value in numbers.into_iter().chain(others) {
            assert_eq!(Inferred::of(value), Text, "{value:?}");
        }
    }
}
