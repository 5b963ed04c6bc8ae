//! Dates with their fields in any order, English month names, and times on either clock.

use chrono::{Month, NaiveDate, Weekday};

use super::Way;

const SPACES: [char; 3] = [' ', '\u{a0}', '\u{202f}'];

#[derive(Clone, Copy)]
enum Field {
    /// One or two digits.
    Short(u32),
    Year(u32),
    Month(u32),
}

/// A date whose fields have no meaning yet.
struct Written<'a> {
    fields: [Field; 3],
    separator: &'a str,
    rest: &'a str,
}

/// The date, with its time and offset, in ISO 8601. `way` matters only where the value leaves room.
pub(super) fn read(value: &str, way: Way) -> Option<String> {
    use Field::{Month, Short, Year};
    let written = Written::parse(value)?;
    // A year of two digits lies in 1970 to 2069, as it does for the server.
    let full = |year: u32| year + if year < 70 { 2000 } else { 1900 };
    let (year, month, day) = match (written.fields, way) {
        ([Year(y), Short(m) | Month(m), Short(d)], _)
        | ([Short(d), Month(m), Year(y)] | [Month(m), Short(d), Year(y)], _)
        | ([Short(d), Short(m), Year(y)], Way::DayFirst)
        | ([Short(m), Short(d), Year(y)], Way::MonthFirst) => (y, m, d),
        ([Short(y), Short(m) | Month(m), Short(d)], Way::YearFirst)
        | ([Short(d), Month(m), Short(y)] | [Month(m), Short(d), Short(y)], _)
        | ([Short(d), Short(m), Short(y)], Way::DayFirst)
        | ([Short(m), Short(d), Short(y)], Way::MonthFirst) => (full(y), m, d),
        _ => return None,
    };
    // Postgres has no year 0.
    if year == 0 {
        return None;
    }
    let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
    let mut iso = date.to_string();
    if !written.rest.is_empty() {
        time(written.rest, &mut iso)?;
    }
    Some(iso)
}

pub(super) fn has_short_year(value: &str) -> bool {
    Written::parse(value).is_some_and(|date| {
        !date
            .fields
            .iter()
            .any(|field| matches!(field, Field::Year(_)))
    })
}

/// Whether a date is as likely a version or a code, such as `1.2.10`, `10-11-12` and `2026.1.3`.
pub fn may_be_version(value: &str) -> bool {
    use Field::{Short, Year};
    let Some(date) = Written::parse(value) else {
        return false;
    };
    if !date.rest.is_empty() {
        return false;
    }
    match date.fields {
        [Short(_), Short(_), Short(_)] => date.separator != "/",
        [Year(_), Short(_), Short(_)] => date.separator == "." && value.len() < 10,
        _ => false,
    }
}

impl<'a> Written<'a> {
    fn parse(value: &'a str) -> Option<Self> {
        let mut rest = value.trim();
        let mut after_weekday = rest;
        let word = take(&mut after_weekday, |c| c.is_ascii_alphabetic());
        if word.parse::<Weekday>().is_ok() {
            rest = after_weekday.trim_start_matches([',', '.', ' ']);
        }
        let between = |c| matches!(c, '/' | '.' | '-' | ',') || SPACES.contains(&c);
        let first = field(&mut rest)?;
        let separator = take(&mut rest, between);
        let second = field(&mut rest)?;
        let again = take(&mut rest, between);
        let before = rest.len();
        let third = field(&mut rest)?;

        let fields = [first, second, third];
        let named = fields.iter().any(|field| matches!(field, Field::Month(_)));
        let separated = if named {
            separator.len() <= 3 && again.len() <= 3
        } else {
            separator == again && ["/", ".", "-", ". "].contains(&separator)
        };
        // No year has a single digit.
        let ends_well = matches!(first, Field::Year(_)) || before - rest.len() > 1;
        if !separated || !ends_well {
            return None;
        }
        Some(Self {
            fields,
            separator,
            rest,
        })
    }
}

fn field(rest: &mut &str) -> Option<Field> {
    let digits = take(rest, |c| c.is_ascii_digit());
    match digits.len() {
        0 => {
            let name = take(rest, |c| c.is_ascii_alphabetic());
            let name = if name.eq_ignore_ascii_case("sept") {
                "sep"
            } else {
                name
            };
            Some(Field::Month(
                name.parse::<Month>().ok()?.number_from_month(),
            ))
        }
        1 | 2 => {
            take_word(rest, &["st", "nd", "rd", "th"]);
            digits.parse().ok().map(Field::Short)
        }
        4 => digits.parse().ok().map(Field::Year),
        _ => None,
    }
}

/// Appends what follows a date: a time, and perhaps an offset.
fn time(mut rest: &str, iso: &mut String) -> Option<()> {
    let rest = &mut rest;
    take_word(rest, &["T", " at ", ",", " ", "\u{a0}", "\u{202f}"])?;
    skip_spaces(rest);
    let mut hour = number(rest, 1, 24)?;
    let mut minute = None;
    if take_word(rest, &[":"]).is_some() {
        minute = Some(number(rest, 2, 60)?);
    }
    let mut second = None;
    if take_word(rest, &[":"]).is_some() {
        second = Some(number(rest, 2, 60)?);
    }
    let mut fraction = "";
    if second.is_some() && take_word(rest, &[".", ","]).is_some() {
        fraction = take(rest, |c| c.is_ascii_digit());
        if fraction.is_empty() {
            return None;
        }
    }
    skip_spaces(rest);
    match take_word(rest, &["am", "a.m.", "pm", "p.m."]) {
        Some(half) if (1..=12).contains(&hour) => {
            hour = hour % 12 + 12 * u32::from(half.starts_with('p'))
        }
        None if minute.is_some() => {}
        _ => return None,
    }
    iso.push_str(&format!(
        " {hour:02}:{:02}:{:02}",
        minute.unwrap_or(0),
        second.unwrap_or(0)
    ));
    if !fraction.is_empty() {
        iso.extend([".", fraction]);
    }
    skip_spaces(rest);
    let is_from_utc = take_word(rest, &["Z", "UTC", "GMT"]).is_some();
    skip_spaces(rest);
    if let Some(sign) = take_word(rest, &["+", "-", "\u{2212}"]) {
        let (hours, minutes) = offset(rest)?;
        let sign = if sign == "+" { '+' } else { '-' };
        iso.push_str(&format!("{sign}{hours:02}:{minutes:02}"));
        // JavaScript goes on with the zone's name in brackets.
        if rest.starts_with(" (") && rest.ends_with(')') {
            return Some(());
        }
    } else if is_from_utc {
        iso.push('Z');
    }
    rest.is_empty().then_some(())
}

fn offset(rest: &mut &str) -> Option<(u32, u32)> {
    let digits = take(rest, |c| c.is_ascii_digit());
    let (mut hours, mut minutes) = if digits.len() == 4 {
        digits.split_at(2)
    } else if take_word(rest, &[":"]).is_some() {
        (digits, take(rest, |c| c.is_ascii_digit()))
    } else {
        (digits, "00")
    };
    Some((number(&mut hours, 1, 16)?, number(&mut minutes, 2, 60)?))
}

/// Takes a number below `limit` that has at most two digits.
fn number(rest: &mut &str, fewest_digits: usize, limit: u32) -> Option<u32> {
    let digits = take(rest, |c| c.is_ascii_digit());
    digits
        .parse()
        .ok()
        .filter(|&value| value < limit && (fewest_digits..=2).contains(&digits.len()))
}

fn skip_spaces(rest: &mut &str) {
    *rest = rest.trim_start_matches(SPACES);
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

/// Takes the first of `words` that `rest` starts with, in any case.
fn take_word(rest: &mut &str, words: &[&'static str]) -> Option<&'static str> {
    let starts = |word: &&str| {
        rest.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let word = words.iter().copied().find(starts)?;
    *rest = &rest[word.len()..];
    Some(word)
}
