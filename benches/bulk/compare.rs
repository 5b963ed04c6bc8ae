//! The default run: each mode on the usual table, beside the SQL by hand.

use std::ops::Range;

use crate::bench::{self, Bench};
use crate::by_hand::ByHand;
use crate::common::Outcome;
use crate::contest::{Contest, Side};
use crate::input::{Days, Input};
use crate::table::Table;

#[derive(Clone)]
struct Workload {
    name: &'static str,
    /// The table as pgwright finds it.
    table: Table,
    input: Input,
    flags: Vec<&'static str>,
    by_hand: ByHand,
}

impl Workload {
    /// The same with more flags for pgwright.
    fn variant(&self, name: &'static str, flags: &[&'static str]) -> Self {
        Self {
            name,
            flags: [&self.flags, flags].concat(),
            ..self.clone()
        }
    }
}

fn workloads(rows: i64) -> Vec<Workload> {
    let table = Table::filled(rows);
    let input = |ids: Range<i64>| Input {
        ids,
        differing: 1,
        days: Days::OfLength(table.rows_a_day()),
    };
    let append = Workload {
        name: "append, new partitions",
        table,
        input: input(rows..2 * rows),
        flags: Vec::new(),
        by_hand: ByHand::APPEND,
    };
    let append_to_existing = Workload {
        name: "append, existing partitions",
        table: table.with_spare_days(),
        ..append.clone()
    };
    let replace = Workload {
        name: "replace",
        table,
        input: input(5 * table.rows_a_day()..rows),
        flags: vec!["--mode", "overwrite", "--where", "day >= 5"],
        by_hand: ByHand::REPLACE,
    };
    let upsert = Workload {
        name: "upsert",
        table,
        input: input(rows * 3 / 4..rows * 5 / 4),
        flags: vec!["--mode", "upsert"],
        by_hand: ByHand::UPSERT,
    };
    let sync_all = Workload {
        name: "sync, all differing",
        table,
        input: input(rows / 100..rows + rows / 100),
        flags: vec!["--mode", "sync"],
        by_hand: ByHand::SYNC,
    };
    let sync_few = Workload {
        name: "sync, 3% differing",
        input: Input {
            differing: 100,
            ..sync_all.input.clone()
        },
        ..sync_all.clone()
    };
    let swap = ["--strategy", "swap"];
    vec![
        append.clone(),
        append.variant("append, new partitions, 2 jobs", &["--jobs", "2"]),
        append_to_existing,
        replace.clone(),
        replace.variant("replace, swap", &swap),
        upsert.clone(),
        upsert.variant("upsert, swap", &swap),
        sync_few,
        sync_all,
    ]
}

pub async fn run(bench: &Bench) -> Outcome {
    let all = workloads(bench::rows(1_000_000)?);
    for workload in bench.pick(all, |workload| workload.name.to_owned())? {
        let contest = Contest {
            name: workload.name,
            url: &bench.url,
            csv: &workload.input.csv(bench)?,
            flags: &workload.flags,
            by_hand: workload.by_hand,
        };
        let reset = async |side| match side {
            Side::ByHand => workload.table.with_spare_days().reset(bench).await,
            Side::Pgwright => workload.table.reset(bench).await,
        };
        contest.run(bench, reset).await?;
    }
    Ok(())
}
