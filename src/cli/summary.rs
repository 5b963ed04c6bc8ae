//! A report, for people.

pub mod changes;

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use pgwright::{ChosenMethod, Event, Method, Report, Status, WrittenPartition};

use crate::escape::printable;
use crate::text::{brief, cell, counted, grouped};

/// How many written partitions are named.
const NAMED_PARTITIONS: usize = 4;

/// A write of fewer rows is quick by any method, so nobody needs to hear which one it took.
const LARGE_WRITE_ROWS: u64 = 20_000;

pub fn report(report: &Report) -> String {
    let table = printable(report.table());
    let time = time(report.elapsed());
    if is_view(report) {
        return format!("{table}: view committed in {time}");
    }
    let ending = match report.status() {
        Status::RolledBack => "dry run, rolled back after",
        Status::AlreadyApplied => "already applied, in",
        _ => "committed in",
    };
    let mut lines = vec![
        format!("{table}: {} {ending} {time}", printable(report.mode())),
        format!("  {}", rows(report)),
    ];
    lines.extend(report.files().map(|files| {
        let loaded = counted(files.loaded(), "file");
        format!("  {loaded} loaded, {} skipped", grouped(files.skipped()))
    }));
    let done = if is_expiry(report) {
        "expired"
    } else {
        "written"
    };
    lines.extend(partitions(report.partitions(), done));
    lines.extend(why_no_bulk_load(report));
    if let Some(changes) = changes::of_report(report) {
        lines.push(format!("\n{changes}"));
    }
    lines.join("\n")
}

pub fn is_view(report: &Report) -> bool {
    report.mode() == "view"
}

pub fn is_expiry(report: &Report) -> bool {
    report.mode() == "expire"
}

/// `3 rows read: 1 inserted, 2 unchanged`
pub fn rows(report: &Report) -> String {
    let rows = report.rows();
    if is_expiry(report) {
        return format!("{} removed", counted(rows.deleted(), "row"));
    }
    let counts = [
        (rows.inserted(), "inserted"),
        (rows.updated(), "updated"),
        (rows.deleted(), "deleted"),
        (rows.unchanged(), "unchanged"),
        (rows.skipped(), "skipped"),
        (rows.rejected(), "rejected"),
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

/// `done` says what has become of them.
pub fn partitions(written: &[WrittenPartition], done: &str) -> Option<String> {
    let labels: Vec<String> = written
        .iter()
        .take(NAMED_PARTITIONS)
        .map(|partition| label(partition.values()))
        .filter(|label| !label.is_empty())
        .collect();
    if labels.is_empty() {
        return None;
    }
    let created = written.iter().filter(|partition| partition.created());
    let new = match created.count() {
        0 => String::new(),
        new => format!(" ({} new)", grouped(new as u64)),
    };
    let more = match written.len() - labels.len() {
        0 => String::new(),
        more => format!(" and {} more", grouped(more as u64)),
    };
    Some(format!(
        "  {} {done}{new}: {}{more}",
        counted(written.len() as u64, "partition"),
        labels.join(", ")
    ))
}

/// Why a large write took the slow method. Of several reasons it gives the one that cost most
/// partitions.
fn why_no_bulk_load(report: &Report) -> Option<String> {
    if report.rows().read() < LARGE_WRITE_ROWS || report.status() == Status::AlreadyApplied {
        return None;
    }
    let methods = report.methods();
    let slow = methods
        .iter()
        .filter(|chosen| chosen.method() == Method::Dml && chosen.why().is_some())
        .max_by_key(|chosen| chosen.partitions())?;
    let all: u64 = methods.iter().map(ChosenMethod::partitions).sum();
    let why = printable(slow.why()?);
    if slow.partitions() == all {
        return Some(format!("  no bulk load, because {why}"));
    }
    Some(format!(
        "  no bulk load for {} of {}, because {why}",
        grouped(slow.partitions()),
        counted(all, "partition")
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

pub fn label<'a>(values: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> String {
    let levels = values.map(|(column, value)| format!("{}={}", brief(column), cell(value)));
    levels.collect::<Vec<_>>().join("/")
}

/// In UTC, to the second.
pub fn instant(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).format("%FT%TZ").to_string()
}

pub fn time(elapsed: Duration) -> String {
    match elapsed.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", elapsed.as_secs_f64()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const TRIGGER: &str = "the table has the trigger audit_rows";

    fn summary(status: &str, table: &str, read: u64, methods: &[(&str, u64, &str)]) -> String {
        let methods: Vec<Value> = methods
            .iter()
            .map(|(method, partitions, why)| json!({"method": method, "partitions": partitions, "why": why}))
            .collect();
        let rows = json!({
            "read": read, "inserted": read, "updated": 0, "deleted": 0, "unchanged": 0, "skipped": 0,
        });
        let stored = json!({
            "status": status, "table": table, "mode": "append", "run_id": null, "seconds": 0.25,
            "rows": rows, "partitions": [], "methods": methods, "warnings": [],
        });
        report(&serde_json::from_value(stored).unwrap())
    }

    #[test]
    fn a_large_write_says_why_it_was_slow() {
        assert_eq!(
            summary("committed", "public.t", 20_000, &[("dml", 3, TRIGGER)]),
            "public.t: append committed in 250 ms\n  \
             20,000 rows read: 20,000 inserted\n  \
             no bulk load, because the table has the trigger audit_rows"
        );
    }

    #[test]
    fn of_several_reasons_it_gives_that_of_most_partitions() {
        let methods = [("dml", 1, "a"), ("dml", 2, "b"), ("copy", 4, "c")];
        assert_eq!(
            summary("rolled_back", "t", 20_000, &methods).lines().last(),
            Some("  no bulk load for 2 of 7 partitions, because b")
        );
    }

    #[test]
    fn other_writes_say_nothing_of_methods() {
        let summaries = [
            summary("committed", "t", 19_999, &[("dml", 1, TRIGGER)]),
            summary("committed", "t", 20_000, &[("copy", 1, TRIGGER)]),
            summary("committed", "t", 20_000, &[("dml", 1, "")]),
            summary("committed", "t", 20_000, &[]),
            summary("already_applied", "t", 20_000, &[("dml", 1, TRIGGER)]),
        ];
        for summary in summaries {
            assert_eq!(summary.lines().count(), 2, "{summary}");
        }
    }

    #[test]
    fn a_name_cannot_drive_the_terminal() {
        let why = "the table has the trigger a\n\x1b[2J";
        let summary = summary("committed", "t\x1b[2J", 20_000, &[("dml", 1, why)]);
        assert!(summary.starts_with(r"t\u{1b}[2J: append"), "{summary}");
        assert!(summary.ends_with(r"trigger a\n\u{1b}[2J"), "{summary}");
    }
}
