//! A report, for people.

use std::time::Duration;

use pgwright::{Event, Report, Status, WrittenPartition};

use crate::text::{brief, cell, counted, grouped, printable};

/// How many written partitions are named.
const NAMED_PARTITIONS: usize = 4;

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
    lines.extend(partitions(report.partitions()));
    lines.join("\n")
}

pub fn is_view(report: &Report) -> bool {
    report.mode() == "view"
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

fn time(elapsed: Duration) -> String {
    match elapsed.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", elapsed.as_secs_f64()),
    }
}
