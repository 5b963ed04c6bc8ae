//! Numbers and values from the database, as text for a terminal.

use crate::escape::printable;

/// A value from the database, or NULL.
pub fn cell(value: Option<&str>) -> String {
    value.map_or_else(|| "NULL".to_owned(), brief)
}

/// The start of a text, on one line.
pub fn brief(text: &str) -> String {
    const LONGEST: usize = 40;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

/// `1 row`, `1,234 rows`
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// `1,234,567`
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped() {
        assert_eq!(
            [0, 999, 1000, 12_003_040].map(grouped),
            ["0", "999", "1,000", "12,003,040"]
        );
    }

    #[test]
    fn a_value_cannot_drive_the_terminal() {
        assert_eq!(cell(Some("a\n\x1b[2Jé")), r"a\n\u{1b}[2Jé");
        assert_eq!(cell(Some(&"é".repeat(41))), "é".repeat(40) + "...");
    }
}
