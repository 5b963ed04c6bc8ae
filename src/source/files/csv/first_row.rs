//! Tells a header from a row of data, by comparing it with the rows below it.

use super::sniff::Row;
use crate::source::encode::Encoder;
use crate::source::files::nulls::is_usual_marker;
use crate::source::files::spelling::Way;

/// What speaks for and against a row being the header.
pub(super) struct Evidence<'a> {
    /// Whether a word of it stands above values that are none.
    pub names_figures: bool,
    /// A value of it that is no word, and is of the same kind as those below it.
    pub like_data: Option<&'a str>,
    pub has_word: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Word,
    Number,
    Date,
    Boolean,
    Uuid,
    Email,
    /// Digits and signs of any other kind, such as a time, an amount or a phone number.
    Figure,
}

pub(super) fn weigh<'a>(first: &'a Row, body: &[Row]) -> Evidence<'a> {
    let below = |column: usize| body.iter().filter_map(move |row| row.values.get(column));
    let mut evidence = Evidence {
        names_figures: false,
        like_data: None,
        has_word: false,
    };
    let mut figures = Vec::new();
    for (column, value) in first.values.iter().enumerate() {
        let Some(own) = class(value) else { continue };
        let classes: Vec<Class> = below(column).filter_map(|value| class(value)).collect();
        let alike = classes.iter().filter(|class| **class == own).count();
        let is_like_the_rest = alike * 2 >= classes.len();
        if own == Class::Word {
            evidence.has_word = true;
            evidence.names_figures |= !is_like_the_rest;
        } else {
            figures.push((column, value.as_str(), is_like_the_rest));
        }
    }

    // Years make common names, so they count as data only above other years.
    let is_above_years = |column| {
        let mut values = below(column).filter(|value| !value.is_empty()).peekable();
        values.peek().is_some() && values.all(|value| is_year(value))
    };
    if figures.iter().any(|(_, value, _)| !is_year(value)) {
        figures.retain(|(_, value, is_like_the_rest)| *is_like_the_rest && !is_year(value));
    } else if !figures.iter().all(|(column, ..)| is_above_years(*column)) {
        figures.clear();
    }
    if !is_numbered_by_pandas(first) {
        evidence.like_data = figures.first().map(|(_, value, _)| *value);
    }
    evidence
}

/// `None` for a value that says nothing.
fn class(value: &str) -> Option<Class> {
    let reads = |ways: [Way; 2]| ways.iter().any(|way| way.read(value).is_some());
    let has_letter = value.chars().any(char::is_alphabetic);
    Some(if value.is_empty() || is_usual_marker(value) {
        return None;
    } else if reads([Way::DecimalPoint, Way::DecimalComma]) {
        Class::Number
    } else if reads([Way::DayFirst, Way::MonthFirst]) {
        Class::Date
    } else if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") {
        Class::Boolean
    } else if Encoder::Uuid.encode(value, &mut Vec::new()).is_some() {
        Class::Uuid
    } else if is_email(value) {
        Class::Email
    } else if !has_letter && value.contains(|c: char| c.is_ascii_digit()) {
        Class::Figure
    } else {
        Class::Word
    })
}

fn is_email(value: &str) -> bool {
    let parts = value.split_once('@').filter(|_| !value.contains(' '));
    parts.is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

fn is_year(value: &str) -> bool {
    value.len() == 4
        && value
            .parse()
            .is_ok_and(|year: u16| (1800..=2100).contains(&year))
}

/// Whether the row is `,0,1,2`: no name for the index, and columns that have only numbers.
fn is_numbered_by_pandas(row: &Row) -> bool {
    row.values.split_first().is_some_and(|(index, columns)| {
        let mut numbered = columns.iter().enumerate();
        index.is_empty() && numbered.all(|(at, name)| name.parse() == Ok(at))
    })
}
