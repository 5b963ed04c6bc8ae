//! The `rejects` run: what it costs to set a hundredth of the rows aside.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::bench::{self, Bench};
use crate::binary;
use crate::common::Outcome;
use crate::input::{Days, Input};
use crate::table::Table;

const TOLERANT: [&str; 4] = ["--rejects", "bad", "--max-rejects", "1%"];

struct Workload {
    name: &'static str,
    table: Table,
    /// SQL for after the table has been made.
    setup: &'static str,
}

pub async fn run(bench: &Bench) -> Outcome {
    let rows = bench::rows(1_000_000)?;
    let input = Input {
        ids: 0..rows,
        differing: 1,
        days: Days::InTurn(10),
    };
    let clean = input.csv(bench)?;
    let spoilt = spoil(bench, &clean)?;
    let all = vec![
        Workload {
            name: "new partitions",
            table: Table::EMPTY,
            setup: "ALTER TABLE t ADD CHECK (customer >= 0)",
        },
        Workload {
            name: "no partitions or indexes",
            table: Table::EMPTY,
            setup: "DROP TABLE t; CREATE TABLE t (id bigint NOT NULL, customer int CHECK (customer >= 0), note text, day int)",
        },
    ];
    for workload in bench.pick(all, |workload| workload.name.to_owned())? {
        let plain = median(bench, &workload, &clean, &[]).await?;
        let none_bad = median(bench, &workload, &clean, &TOLERANT).await?;
        let some_bad = median(bench, &workload, &spoilt, &TOLERANT).await?;
        println!(
            "{}: clean {plain:.2?}, clean with --rejects {none_bad:.2?}, 1% bad {some_bad:.2?}",
            workload.name
        );
    }
    Ok(())
}

/// A copy in which every hundredth row is bad: in turn ragged, with a bad value, with a NULL, and
/// against the CHECK constraint.
fn spoil(bench: &Bench, clean: &Path) -> Outcome<PathBuf> {
    let mut text = String::new();
    for (number, line) in std::fs::read_to_string(clean)?.lines().enumerate() {
        match number % 400 {
            0 if number > 0 => text += &format!("{number},1"),
            100 => text += &format!("{number},many,a,1"),
            200 => text += ",1,a,1",
            300 => text += &format!("{number},-1,a,1"),
            _ => text += line,
        }
        text.push('\n');
    }
    let path = bench.path("spoilt.csv");
    std::fs::write(&path, text)?;
    Ok(path)
}

async fn median(
    bench: &Bench,
    workload: &Workload,
    file: &Path,
    flags: &[&str],
) -> Outcome<Duration> {
    let mut times = Vec::new();
    for _ in 0..bench::runs()? {
        workload.table.reset(bench).await?;
        bench
            .execute(&[workload.setup, "DROP TABLE IF EXISTS bad"])
            .await?;
        times.push(binary::write(&bench.url, file, flags)?.time);
    }
    times.sort();
    Ok(times[times.len() / 2])
}
