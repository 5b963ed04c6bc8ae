//! The `scale` run: how time and memory grow with the input.

use crate::bench::{self, Bench};
use crate::binary;
use crate::common::Outcome;
use crate::input::{Days, Input};
use crate::table::Table;

struct Workload {
    name: String,
    table: Table,
    input: Input,
    flags: &'static [&'static str],
}

/// Every partition is new.
fn append(rows: i64, days: i64) -> Workload {
    Workload {
        name: format!("append, {rows} rows, {days} partitions"),
        table: Table::EMPTY,
        input: Input {
            ids: 0..rows,
            differing: 1,
            days: Days::InTurn(days),
        },
        flags: &[],
    }
}

/// Half of the rows change the table's, and half are new.
fn upsert(rows: i64) -> Workload {
    let table = Table::filled(rows);
    Workload {
        name: format!("upsert, {rows} rows"),
        table,
        input: Input {
            ids: rows / 2..rows / 2 + rows,
            differing: 1,
            days: Days::OfLength(table.rows_a_day()),
        },
        flags: &["--mode", "upsert"],
    }
}

/// A hundredth of the rows are deleted, as many changed, and as many inserted.
fn sync(rows: i64) -> Workload {
    let table = Table::filled(rows);
    Workload {
        name: format!("sync, {rows} rows"),
        table,
        input: Input {
            ids: rows / 100..rows / 100 + rows,
            differing: 100,
            days: Days::OfLength(table.rows_a_day()),
        },
        flags: &["--mode", "sync"],
    }
}

pub async fn run(bench: &Bench) -> Outcome {
    let few = bench::rows(1_000_000)?;
    let many = 10 * few;
    let all = vec![
        append(few, 10),
        append(many, 10),
        append(many, 500),
        upsert(few),
        upsert(many),
        sync(few),
        sync(many),
    ];
    for workload in bench.pick(all, |workload| workload.name.clone())? {
        let Workload { name, input, .. } = &workload;
        let files = [
            ("CSV", input.csv(bench)?),
            ("Parquet", input.parquet(bench)?),
        ];
        for (format, file) in files {
            workload.table.reset(bench).await?;
            let usage = binary::write(&bench.url, &file, workload.flags)?;
            let megabytes = usage.peak_kilobytes / 1000;
            println!("{name}, {format}: {:.2?}, {megabytes} MB", usage.time);
        }
    }
    Ok(())
}
