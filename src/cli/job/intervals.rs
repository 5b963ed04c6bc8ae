//! The values of `--each NAME=FROM..TO`.

use std::str::FromStr;

use chrono::NaiveDate;

const MOST: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Intervals {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Intervals {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "give a name and two dates or whole numbers, as in run.day=2026-01-01..2026-01-31";
        let (name, range) = text.split_once('=').ok_or(EXPECTED)?;
        let (from, to) = range.split_once("..").ok_or(EXPECTED)?;
        let values: Vec<String> = match (
            from.parse::<NaiveDate>(),
            to.parse(),
            from.parse::<i64>(),
            to.parse(),
        ) {
            (Ok(from), Ok(to), ..) => from
                .iter_days()
                .take_while(|day| *day <= to)
                .take(MOST + 1)
                .map(|day| day.to_string())
                .collect(),
            (.., Ok(from), Ok(to)) => (from..=to)
                .take(MOST + 1)
                .map(|number| number.to_string())
                .collect(),
            _ => return Err(EXPECTED),
        };
        match values.len() {
            0 => Err("the range ends before it begins"),
            1..=MOST => Ok(Self {
                name: name.to_owned(),
                values,
            }),
            _ => Err("the range has over 100,000 values"),
        }
    }
}
