//! A report, for people.

use std::time::Duration;

use pgwright::{Event, Report, Status, WrittenPartition};

/// How many written partitions are named.
const NAMED_PARTITIONS: usize = 4;

pub fn write(report: &Report) -> String {
    let ending = match report.status() {
        Status::RolledBack => "dry run, rolled back after",
        Status::AlreadyApplied => "already applied, in",
        _ => "committed in",
    };
    let mut lines = vec![
        format!(
            "{}: {} {ending} {}",
            report.table(),
            report.mode(),
            time(report.elapsed())
        ),
        format!("  {}", rows(report)),
    ];
    lines.extend(partitions(report.partitions()));
    lines.join("\n")
}

/// `3 rows read: 1 inserted, 2 unchanged`
pub fn rows(report: &Report) -> String {
    let rows = report.rows();
    let counts = [
        (rows.inserted(), "inserted"),
        (rows.updated(), "updated"),
        (rows.deleted(), "deleted"),
        (rows.unchanged(), "unchanged"),
        (rows.skipped(), "skipped"),
    ];
    let counts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", grouped(*count)))
        .collect();
    let counts = if counts.is_empty() {
        "nothing changed".to_owned()
    } else {
        counts.join(", ")
    };
    format!("{} read: {counts}", counted(rows.read(), "row"))
}

pub fn view(report: &Report) -> String {
    format!(
        "{}: view committed in {}",
        report.table(),
        time(report.elapsed())
    )
}

fn partitions(written: &[WrittenPartition]) -> Option<String> {
    let labels: Vec<String> = written
        .iter()
        .take(NAMED_PARTITIONS)
        .map(|partition| label(partition.values()))
        .filter(|label| !label.is_empty())
        .collect();
    if labels.is_empty() {
        return None;
    }
    let new = match written
        .iter()
        .filter(|partition| partition.created())
        .count()
    {
        0 => String::new(),
        new => format!(" ({} new)", grouped(new as u64)),
    };
    let more = match written.len() - labels.len() {
        0 => String::new(),
        more => format!(" and {} more", grouped(more as u64)),
    };
    Some(format!(
        "  {} written{new}: {}{more}",
        counted(written.len() as u64, "partition"),
        labels.join(", ")
    ))
}

/// `daily: shop.orders dt=2026-01-01`
pub fn event(event: &Event) -> String {
    let text = format!(
        "{}: {} {}",
        printable(event.subscriber()),
        printable(event.table()),
        label(event.values())
    );
    text.trim_end().to_owned()
}

fn label<'a>(values: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> String {
    let levels = values.map(|(column, value)| format!("{}={}", brief(column), cell(value)));
    levels.collect::<Vec<_>>().join("/")
}

/// A value from the database, or NULL.
pub fn cell(value: Option<&str>) -> String {
    value.map_or_else(|| "NULL".to_owned(), brief)
}

/// The start of a text, on one line.
fn brief(text: &str) -> String {
    const LONGEST: usize = 40;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

/// Spells out the control characters, which a terminal would obey.
pub fn printable(text: &str) -> String {
    let spelled = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(spelled).collect()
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

fn time(elapsed: Duration) -> String {
    match elapsed.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", elapsed.as_secs_f64()),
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
