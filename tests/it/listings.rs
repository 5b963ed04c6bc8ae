//! Runs and events are listed a page at a time.

use futures_util::{StreamExt, TryStreamExt};
use pgwright::{Event, Mode, Report};

use crate::harness::{Db, load};

/// A ledger with 1,201 runs, and 1,500 events that three subscribers share in turn.
async fn long_ledger() -> Db {
    let db = Db::new().await;
    db.writer().await.migrate().await.unwrap();
    db.write(&load(Mode::append()).run_id("0"), "SELECT 1 AS n")
        .await;
    db.sql(
        "INSERT INTO pgwright.runs (table_name, run_id, report)
         SELECT CASE n % 2 WHEN 0 THEN table_name ELSE 'public.other' END, n,
             (report::jsonb || jsonb_build_object('run_id', n::text))::json
         FROM pgwright.runs, generate_series(1, 1200) n ORDER BY n;
         INSERT INTO pgwright.events (subscriber, table_name, partition_values, partition_ends, attempts)
         SELECT 's' || n % 3, 'public.t', '{}', '{}', n FROM generate_series(0, 1499) n",
    )
    .await;
    db
}

#[tokio::test]
async fn a_stream_gives_each_row_once_and_in_order() {
    let db = long_ledger().await;
    let writer = db.writer().await;
    for (table, step) in [(None, 1), (Some("t"), 2)] {
        let streamed: Vec<Report> = writer.history_stream(table).try_collect().await.unwrap();
        for runs in [streamed, writer.history(table).await.unwrap()] {
            let ids = runs.iter().map(|run| run.run_id().unwrap().to_owned());
            assert!(ids.eq((0..=1200).step_by(step).map(|id| id.to_string())));
        }
    }
    for (subscriber, step) in [(None, 1), (Some("s0"), 3)] {
        let streamed: Vec<Event> = writer
            .events_stream(subscriber)
            .try_collect()
            .await
            .unwrap();
        for events in [streamed, writer.events(subscriber).await.unwrap()] {
            assert!(
                events
                    .iter()
                    .map(Event::attempts)
                    .eq((0..1500).step_by(step))
            );
        }
    }
}

#[tokio::test]
async fn a_stream_reads_no_further_than_its_page() {
    let db = long_ledger().await;
    let writer = db.writer().await;
    let mut runs = writer.history_stream(None);
    let mut events = writer.events_stream(None);
    runs.try_next().await.unwrap();
    events.try_next().await.unwrap();
    // This would wait for a transaction that was left open.
    db.sql("SET lock_timeout = '10s'; TRUNCATE pgwright.runs, pgwright.events")
        .await;
    assert_eq!((runs.count().await, events.count().await), (499, 499));
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn the_commands_print_every_page() {
    let db = long_ledger().await;
    let stdout =
        |args: &[&str]| String::from_utf8(db.command(args).output().unwrap().stdout).unwrap();
    for (command, key, count) in [("history", "runs", 1201), ("events", "events", 1500)] {
        let json: serde_json::Value = stdout(&[command, "--json"]).parse().unwrap();
        assert_eq!(json[key].as_array().unwrap().len(), count);
    }
    assert_eq!(stdout(&["history"]).lines().count(), 1201);
    assert!(stdout(&["events"]).ends_with("\n1,500 events waiting\n"));
}
