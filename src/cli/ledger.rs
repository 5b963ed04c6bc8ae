//! The commands `history`, `migrate`, `events` and `unsubscribe`.

use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, Utc};
use pgwright::{Event, Report, Result, Writer};
use serde::Serialize;

use crate::failure::invalid;
use crate::output::Output;
use crate::summary;
use crate::text::{counted, printable};

#[derive(Serialize)]
struct History {
    runs: Vec<Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pruned: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename = "committed")]
struct Migrated {
    applied: Vec<String>,
}

pub async fn history(
    writer: &Writer,
    table: Option<&str>,
    prune: Option<Duration>,
    output: Output,
) -> Result<()> {
    let pruned = match prune {
        Some(age) => Some(writer.prune_history(table, age).await?),
        None => None,
    };
    let runs = writer.history(table).await?;
    let mut lines: Vec<String> = runs.iter().map(history_line).collect();
    if runs.is_empty() {
        lines.push("No runs are recorded. A write is with --run-id or --record.".to_owned());
    }
    if let Some(count) = pruned {
        lines.push(format!("{} pruned", counted(count, "run")));
    }
    output.answer(&History { runs, pruned }, lines.join("\n"))
}

fn history_line(run: &Report) -> String {
    let second = DateTime::<Utc>::from(run.finished_at().unwrap_or(UNIX_EPOCH)).format("%FT%T");
    let id = run
        .run_id()
        .map(|id| format!(" [{}]", printable(id)))
        .unwrap_or_default();
    format!(
        "{second}Z  {}: {}{id}, {}",
        printable(run.table()),
        run.mode(),
        summary::rows(run)
    )
}

pub async fn migrate(writer: &Writer, output: Output) -> Result<()> {
    let applied = writer.migrate().await?;
    let text = match &applied[..] {
        [] => "The ledger is up to date.".to_owned(),
        names => format!(
            "The ledger is now up to date: applied {}.",
            names.join(", ")
        ),
    };
    output.outcome(&Migrated { applied }, text);
    Ok(())
}

pub async fn events(writer: &Writer, subscriber: Option<&str>, output: Output) -> Result<()> {
    #[derive(Serialize)]
    struct Events {
        events: Vec<Event>,
    }
    let events = writer.events(subscriber).await?;
    let line = |event: &Event| match event.error() {
        Some(error) => format!(
            "{}, failed {}: {}",
            summary::event(event),
            counted(event.attempts().into(), "time"),
            printable(error)
        ),
        None => summary::event(event),
    };
    let lines: Vec<String> = events
        .iter()
        .map(line)
        .chain([format!("{} waiting", counted(events.len() as u64, "event"))])
        .collect();
    output.answer(&Events { events }, lines.join("\n"))
}

pub async fn unsubscribe(writer: &Writer, subscriber: &str, output: Output) -> Result<()> {
    if !writer.unsubscribe(subscriber).await? {
        return Err(invalid(format!(
            "there is no subscriber {subscriber:?}. They are listed in pgwright.subscriptions"
        )));
    }
    output.outcome(
        &serde_json::json!({ "status": "committed" }),
        format!("{subscriber} is removed, with its events."),
    );
    Ok(())
}
