//! The values of `--set` and `--each`, which have a syntax of their own.

use std::str::FromStr;

use chrono::NaiveDate;

const MOST_VALUES: usize = 100_000;

/// `NAME=VALUE`
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text
            .split_once('=')
            .ok_or("give a name and a value, as in run.day=2026-01-01")?;
        Ok(Self {
            name: name.to_owned(),
            value: value.to_owned(),
        })
    }
}

/// `NAME=FROM..TO`, with each day or whole number from one end to the other.
#[derive(Clone, Debug)]
pub struct NamedRange {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for NamedRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "give a name and two dates or whole numbers, as in run.day=2026-01-01..2026-01-31";
        let (name, range) = text.split_once('=').ok_or(EXPECTED)?;
        let (from, to) = range.split_once("..").ok_or(EXPECTED)?;
        let values = days(from, to).or_else(|| numbers(from, to));
        let values = values.ok_or(EXPECTED)?;
        if values.is_empty() {
            return Err("the range ends before it begins");
        }
        if values.len() > MOST_VALUES {
            return Err("the range has over 100,000 values");
        }
        Ok(Self {
            name: name.to_owned(),
            values,
        })
    }
}

impl NamedRange {
    /// Such as `day 41 of 90: run.day=2026-02-10`, for the value at this position.
    pub fn heading(&self, position: usize) -> String {
        let value = &self.values[position];
        let is_day = value.parse::<NaiveDate>().is_ok();
        let noun = if is_day { "day" } else { "value" };
        let all = self.values.len();
        format!("{noun} {} of {all}: {}={value}", position + 1, self.name)
    }
}

fn days(from: &str, to: &str) -> Option<Vec<String>> {
    let from: NaiveDate = from.parse().ok()?;
    let to: NaiveDate = to.parse().ok()?;
    Some(texts(from.iter_days().take_while(|day| *day <= to)))
}

fn numbers(from: &str, to: &str) -> Option<Vec<String>> {
    let from: i64 = from.parse().ok()?;
    let to: i64 = to.parse().ok()?;
    Some(texts(from..=to))
}

/// Stops one past the limit, which is enough to refuse a range that would not fit in memory.
fn texts(values: impl Iterator<Item = impl ToString>) -> Vec<String> {
    let values = values.take(MOST_VALUES + 1);
    values.map(|value| value.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_both_its_ends() {
        let values = |text: &str| {
            text.parse::<NamedRange>()
                .map(|range| range.values.join(" "))
        };
        assert_eq!(
            values("d=2026-02-28..2026-03-01").unwrap(),
            "2026-02-28 2026-03-01"
        );
        assert_eq!(values("n=-1..1").unwrap(), "-1 0 1");
        for bad in [
            "1..2",
            "n=1",
            "n=2..1",
            "n=1..2026-01-01",
            "n=0..9223372036854775807",
        ] {
            assert!(values(bad).is_err(), "{bad}");
        }
    }
}
