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
    /// Whether such a value would make a common name too.
    pub is_weak: bool,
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

/// `nulls` are the markers that the user has declared.
pub(super) fn weigh<'a>(first: &'a Row, body: &[Row], nulls: &[String]) -> Evidence<'a> {
    let below = |column: usize| body.iter().filter_map(move |row| row.values.get(column));
    let mut evidence = Evidence {
        names_figures: false,
        like_data: None,
        is_weak: false,
        has_word: false,
    };
    let mut figures = Vec::new();
    for (column, value) in first.values.iter().enumerate() {
        // COPY's booleans are letters, so it takes a whole column to tell them.
        let is_flag = |value: &String| matches!(value.as_str(), "t" | "f");
        let is_among_flags = is_flag(value) && !body.is_empty() && below(column).all(is_flag);
        if is_among_flags {
            figures.push((column, value.as_str(), true));
            continue;
        }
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

    let columns: Vec<usize> = figures.iter().map(|(column, ..)| *column).collect();
    let is_below_too = body.first().is_some_and(|row| counts_up(row, &columns));
    evidence.is_weak = evidence.has_word && counts_up(first, &columns) && !is_below_too;

    // Years make common names, so they count as data only above other years.
    let is_above_years = |column| {
        let mut values = below(column).filter(|value| !value.is_empty()).peekable();
        values.peek().is_some() && values.all(|value| is_year(value))
    };
    if figures.iter().any(|(_, value, _)| !is_year(value)) {
        figures.retain(|(_, value, is_like_the_rest)| *is_like_the_rest && !is_year(value));
    } else if !figures.iter().all(|(column, ..)| is_above_years(*column)) {
        evidence.is_weak = true;
        figures.retain(|(.., is_like_the_rest)| *is_like_the_rest && columns.len() == 1);
        figures.retain(|_| !evidence.names_figures);
    }
    if !is_numbered_by_pandas(first) {
        evidence.like_data = figures.first().map(|(_, value, _)| *value);
    }
    let is_marker = |value: &&String| !value.is_empty() && nulls.contains(value);
    if let (None, Some(marker)) = (evidence.like_data, first.values.iter().find(is_marker)) {
        evidence.like_data = Some(marker);
        // A column may well be called NA.
        evidence.is_weak = marker.chars().all(char::is_alphabetic);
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

/// Whether the row has a series in these columns, such as `1,2,3` or `201901,201902`. Two small
/// numbers in a row are too likely by chance.
fn counts_up(row: &Row, columns: &[usize]) -> bool {
    let number = |column: &usize| row.values.get(*column)?.parse::<u32>().ok();
    let numbers: Option<Vec<u32>> = columns.iter().map(number).collect();
    numbers.is_some_and(|numbers| {
        let is_long = numbers.len() > 2 || (numbers.len() == 2 && numbers[0] >= 1800);
        let mut steps = numbers.windows(2).map(|pair| pair[1].checked_sub(pair[0]));
        is_long && steps.all(|step| step == Some(1))
    })
}

/// Whether the row is `,0,1,2`: no name for the index, and columns that have only numbers.
fn is_numbered_by_pandas(row: &Row) -> bool {
    row.values.split_first().is_some_and(|(index, columns)| {
        let mut numbered = columns.iter().enumerate();
        index.is_empty() && numbered.all(|(at, name)| name.parse() == Ok(at))
    })
}
