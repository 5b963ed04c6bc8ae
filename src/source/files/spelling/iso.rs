//! Dates that the server reads the same way whatever its DateStyle.

use crate::source::encode::split_digits;

/// Whether a date has its year first, or is a word such as `infinity`. Only the order of the fields
/// is settled here. The rest is for the encoder or the server to judge.
pub(super) fn is_iso_date(value: &str) -> bool {
    let value = value.trim_ascii();
    if has_posix_offset(value) {
        return false;
    }
    match split_digits(value.as_bytes()) {
        (year, [b'-', b'0'..=b'9', ..]) => year.len() >= 4,
        (compact, [] | [b'T' | b' ', ..]) if compact.len() == 8 => true,
        _ => ["infinity", "+infinity", "-infinity", "epoch"]
            .iter()
            .any(|word| value.eq_ignore_ascii_case(word)),
    }
}

/// Whether an offset follows a zone's letters, as in `GMT+0100`. The server takes that for hours
/// west of Greenwich. `Etc/GMT+1` is a zone's name, and does mean that.
pub fn has_posix_offset(value: &str) -> bool {
    let is_offset = |three: &[u8]| matches!(three, [letter, b'+' | b'-', b'0'..=b'9'] if letter.is_ascii_alphabetic());
    !value.contains('/') && value.as_bytes().windows(3).any(is_offset)
}

pub(super) fn are_iso_dates(value: &str) -> bool {
    elements(value).all(is_iso_date)
}

/// The dates or times in an array or a range.
pub fn elements(value: &str) -> impl Iterator<Item = &str> {
    // An array may begin with its bounds: `[0:1]={...}`.
    let value = value
        .split_once('=')
        .map_or(value, |(_, elements)| elements);
    let pieces = value
        .split(['{', '}', '[', ']', '(', ')', ',', '"', '\\'])
        .map(str::trim_ascii);
    pieces.filter(|piece| {
        let mut no_date = ["", "null", "empty"].iter();
        !no_date.any(|word| piece.eq_ignore_ascii_case(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dates_with_the_year_first_pass() {
        for date in [
            "2026-01-31",
            " 2026-1-3 ",
            "20260131",
            "0044-03-15 BC",
            "2026-01-31 1:00 CET",
            "-infinity",
        ] {
            assert!(is_iso_date(date), "{date}");
        }
        for date in [
            "03/04/2026",
            "03-04-2026",
            "26-03-04",
            "3.4.2026",
            "260304",
            "today",
            "",
        ] {
            assert!(!is_iso_date(date), "{date}");
        }
    }

    #[test]
    fn dates_inside_arrays_and_ranges_are_held_to_the_same() {
        for dates in [
            "{}",
            "[0:1]={2026-01-31,NULL}",
            "[\"2026-01-31 10:00+00\",)",
            "empty",
        ] {
            assert!(are_iso_dates(dates), "{dates}");
        }
        assert!(!are_iso_dates("[2026-01-31,03/04/2026)"));
    }
}
