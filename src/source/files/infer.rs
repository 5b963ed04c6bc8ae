//! The narrowest column type that holds every value and loses nothing of any.
//!
//! Only the type is found here. A spelling that is in doubt, or mixed, is refused when the rows are
//! read, just as for a table that exists.

mod odd;

use super::batch::{Batch, Kind};
use super::options::Options;
use super::spelling::{Subject, Way, may_be_version};
use crate::source::encode::datetime::Moment;
use crate::source::encode::number::Decimal;
use odd::OddCells;

/// What the values seen so far say about some of the columns.
pub(super) struct Inference {
    columns: Vec<(usize, Evidence, OddCells)>,
    options: Options,
}

#[derive(Default)]
struct Evidence {
    /// The type so far, with each number read by a decimal point if it can be.
    found: Option<Inferred>,
    /// Some number can only be read with a decimal comma.
    needs_comma: bool,
    /// With a decimal comma, some number is no `bigint`.
    numeric_by_comma: bool,
    /// Some value does not look like a phone number or an address.
    not_only_codes: bool,
}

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
    Jsonb,
}

impl Inference {
    pub fn new(columns: &[usize], options: &Options) -> Self {
        let columns = columns
            .iter()
            .map(|&column| (column, Evidence::default(), OddCells::default()))
            .collect();
        Self {
            columns,
            options: options.clone(),
        }
    }

    pub fn observe(&mut self, batch: &Batch) {
        let options = &self.options;
        for (column, evidence, odd) in &mut self.columns {
            // Only nested JSON can take a column beyond text.
            let is_text = |evidence: &Evidence| evidence.found >= Some(Inferred::Text);
            if batch.kinds.is_empty() && is_text(evidence) && odd.are_many() {
                continue;
            }
            for (at, value) in batch.values(*column) {
                let kind = batch.kinds.get(at);
                // Any type but text takes these for NULL.
                let is_null =
                    value.is_empty() || options.nulls.iter().any(|marker| marker == value);
                let is_settled = is_text(evidence) && kind != Some(&Kind::Nested);
                if is_null || (is_settled && (odd.are_many() || odd.counts_again(value))) {
                    continue;
                }
                odd.add(batch, at, value, evidence.add(value, kind, options));
            }
        }
    }

    /// One for each column that a few values keep from having a type.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let columns = self.columns.iter();
        let texts = columns.filter(|(_, evidence, _)| evidence.found == Some(Inferred::Text));
        texts.filter_map(|(.., odd)| odd.warning())
    }

    /// As `format_type` spells them. A column with no values is text.
    pub fn types(&self) -> Vec<String> {
        self.columns
            .iter()
            .map(|(_, evidence, _)| evidence.verdict(&self.options).name().to_owned())
            .collect()
    }
}

impl Evidence {
    /// Returns the type of the value by itself.
    fn add(&mut self, value: &str, kind: Option<&Kind>, options: &Options) -> Inferred {
        // Text is never trimmed, and any other type would drop the spaces.
        let padded = value.trim().len() < value.len();
        let this = match kind {
            Some(Kind::Nested) => Some(Inferred::Jsonb),
            _ if padded => None,
            Some(Kind::String) => moment(value, options),
            Some(Kind::Plain | Kind::Absent) => {
                let number = plain_number(value);
                self.numeric_by_comma |= number == Some(Inferred::Numeric);
                number
                    .or_else(|| boolean(value))
                    .or_else(|| moment(value, options))
            }
            None => Moment::parse(value)
                .map(Inferred::from)
                .or_else(|| boolean(value))
                .or_else(|| self.number(value))
                .or_else(|| moment(value, options)),
        };
        let this = this.unwrap_or(Inferred::Text);
        self.not_only_codes = self.not_only_codes || !this.is_number() || !may_be_code(value);
        self.found = Some(self.found.map_or(this, |before| before.widened(this)));
        this
    }

    fn number(&mut self, value: &str) -> Option<Inferred> {
        let read = |way: Way| plain_number(&way.read(value)?);
        let plain = plain_number(value);
        let by_point = plain.or_else(|| read(Way::DecimalPoint));
        if plain == Some(Inferred::Bigint) || (by_point.is_some() && self.numeric_by_comma) {
            return by_point;
        }
        let by_comma = read(Way::DecimalComma);
        let found = by_point.or(by_comma)?;
        self.needs_comma |= by_point.is_none();
        self.numeric_by_comma |= by_comma != Some(Inferred::Bigint);
        Some(found)
    }

    fn verdict(&self, options: &Options) -> Inferred {
        let by_comma =
            self.needs_comma || Subject::Number.stated(options) == Some(Way::DecimalComma);
        let found = match self.found {
            Some(found) if self.not_only_codes => found,
            _ => Inferred::Text,
        };
        if !found.is_number() || !by_comma {
            return found;
        }
        if self.numeric_by_comma {
            Inferred::Numeric
        } else {
            Inferred::Bigint
        }
    }
}

fn boolean(value: &str) -> Option<Inferred> {
    (value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false"))
        .then_some(Inferred::Boolean)
}

fn plain_number(value: &str) -> Option<Inferred> {
    let number = Decimal::parse(value)?;
    // A leading zero marks a code, and so does the plus of a phone number. A number would drop
    // them.
    let phone = value.starts_with('+') && number.whole.len() >= 7 && number.fraction.is_empty();
    if phone || matches!(number.whole, [b'0', _, ..]) {
        return None;
    }
    Some(if value.parse::<i64>().is_ok() {
        Inferred::Bigint
    } else {
        Inferred::Numeric
    })
}

/// Numbers such as `+44`, `912 345 678` and `192.168.100.200`. A column of nothing else is text.
fn may_be_code(number: &str) -> bool {
    let digits_and =
        |text: &str, other: char| text.chars().all(|c| c.is_ascii_digit() || c == other);
    let grouped_by =
        |separator| number.matches(separator).count() >= 2 && digits_and(number, separator);
    number
        .strip_prefix('+')
        .is_some_and(|digits| digits_and(digits, ' '))
        || (number.len() >= 11 && (grouped_by(' ') || grouped_by('.')))
}

fn moment(value: &str, options: &Options) -> Option<Inferred> {
    if let Some(moment) = Moment::parse(value) {
        return Some(moment.into());
    }
    let iso = Way::DayFirst
        .read(value)
        .or_else(|| Way::MonthFirst.read(value))?;
    if options.date_order.is_none() && may_be_version(value) {
        return None;
    }
    Moment::parse(&iso).map(Inferred::from)
}

impl From<Moment> for Inferred {
    fn from(moment: Moment) -> Self {
        match (moment.time, moment.offset) {
            (_, Some(_)) => Self::Timestamptz,
            (Some(_), None) => Self::Timestamp,
            (None, None) => Self::Date,
        }
    }
}

impl Inferred {
    fn is_number(self) -> bool {
        matches!(self, Self::Bigint | Self::Numeric)
    }

    fn widened(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (narrow, wide) if narrow == wide || wide == Self::Jsonb => wide,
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
            Self::Jsonb => "jsonb",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Inferred::{self, *};
    use super::{Evidence, Kind, Options};

    fn inferred<'a>(values: impl IntoIterator<Item = (&'a str, Option<&'a Kind>)>) -> Inferred {
        let mut evidence = Evidence::default();
        let options = Options::default();
        for (value, kind) in values {
            evidence.add(value, kind, &options);
        }
        evidence.verdict(&options)
    }

    #[test]
    fn a_column_gets_the_narrowest_type_that_loses_nothing() {
        let cases: &[(&[&str], Inferred)] = &[
            (&["true", "FALSE"], Boolean),
            (&["0", "-9223372036854775808"], Bigint),
            (&["+1", "\u{2212}2", "3."], Bigint),
            (&["1.234", "1.234.567"], Bigint),
            (&["1,234", "12,34,567"], Bigint),
            (&["912 345 678", "12"], Bigint),
            (&["1.234"], Numeric),
            (&["1,234", "1,5"], Numeric),
            (&["1", "9223372036854775808"], Numeric),
            (&["1", "1e3", "-0.50", ".5"], Numeric),
            (&["2026-01-01", "31.01.2026", "Jan 31, 2026"], Date),
            (
                &[
                    "2026-01-01",
                    "2026-01-01 10:00:00.123456000",
                    "1/31/2026 1:05 PM",
                ],
                Timestamp,
            ),
            (
                &["2026-01-01T10:00Z", "2026-01-01 10:00", "2026-01-01"],
                Timestamptz,
            ),
            (&["true", "1"], Text),
            (&["1,234", "many"], Text),
            (&["1", "+4712345678"], Text),
            (&["1.5", "2026-01-01"], Text),
            (&["2026-01-01", "true"], Text),
            (&["03/04/2026", "soon"], Text),
        ];
        for (values, expected) in cases {
            assert_eq!(
                inferred(values.iter().map(|&value| (value, None))),
                *expected,
                "{values:?}"
            );
        }
    }

    #[test]
    fn a_value_that_a_type_would_change_is_text() {
        let numbers = [
            "007", "-01.5", "01,5", " 1", "1 ", "1,2,3", "1e99999", "NaN",
        ];
        let codes = [
            "+44",
            "912 345 678",
            "555-123-4567",
            "1.2.3",
            "1.2.10",
            "2026.1.3",
            "192.168.100.200",
        ];
        let others = [
            "",
            "t",
            "yes",
            "2026-02-30",
            "30/02/2026",
            "2026-01-01 10:00:00.1234567",
        ];
        for value in numbers.into_iter().chain(codes).chain(others) {
            assert_eq!(inferred([(value, None)]), Text, "{value:?}");
        }
    }

    #[test]
    fn json_keeps_its_own_kinds() {
        let plain = Some(&Kind::Plain);
        let string = Some(&Kind::String);
        let nested = Some(&Kind::Nested);
        assert_eq!(inferred([("1.234", plain), ("1", plain)]), Numeric);
        assert_eq!(inferred([("2026-01-31", plain)]), Date);
        assert_eq!(inferred([("1", string)]), Text);
        assert_eq!(inferred([("true", string)]), Text);
        assert_eq!(inferred([("31/01/2026", string)]), Date);
        assert_eq!(
            inferred([("word", string), ("[1]", nested), ("1", plain)]),
            Jsonb
        );
    }
}
