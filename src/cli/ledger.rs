//! The commands `history`, `migrate`, `events` and `unsubscribe`.

use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, Utc};
use pgwright::{Event, Report, Result, Writer};
use serde::Serialize;

use crate::failure::invalid;
use crate::listing::Listing;
use crate::output::Output;
use crate::summary;
use crate::text::counted;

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
    let listing = Listing {
        key: "runs",
        extra: pruned.map(|count| ("pruned", count)),
        line: history_line,
    };
    let ending = |runs| {
        let mut lines = Vec::new();
        if runs == 0 {
            lines.push("No runs are recorded. A write is with --run-id or --record.".to_owned());
        }
        lines.extend(pruned.map(|count| format!("{} pruned", counted(count, "run"))));
        lines
    };
    listing
        .print(writer.history_stream(table), ending, output)
        .await
}

fn history_line(run: &Report) -> String {
    let second = DateTime::<Utc>::from(run.finished_at().unwrap_or(UNIX_EPOCH)).format("%FT%T");
    let id = run
        .run_id()
        .map(|id| format!(" [{id}]"))
        .unwrap_or_default();
    format!(
        "{second}Z  {}: {}{id}, {}",
        run.table(),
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
    let listing = Listing {
        key: "events",
        extra: None,
        line: event_line,
    };
    let ending = |events| vec![format!("{} waiting", counted(events, "event"))];
    listing
        .print(writer.events_stream(subscriber), ending, output)
        .await
}

fn event_line(event: &Event) -> String {
    let line = summary::event(event);
    let Some(error) = event.error() else {
        return line;
    };
    let times = counted(event.attempts().into(), "time");
    format!("{line}, failed {times}: {error}")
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
