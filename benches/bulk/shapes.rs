//! The `shapes` run: appends and upserts on each [`Shape`], beside the SQL by hand.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::pin::pin;

use futures_util::TryStreamExt;

use crate::bench::{self, Bench};
use crate::by_hand::ByHand;
use crate::common::Outcome;
use crate::contest::{Contest, Side};
use crate::shape::{GUEST, Rows, SHAPES, Shape};
use crate::table::FILLED_DAYS;

struct Workload {
    name: String,
    shape: Shape,
    input: Rows,
    mode: &'static str,
    by_hand: ByHand,
}

fn workloads(shape: Shape, rows: i64) -> Vec<Workload> {
    let append = |name: &str, first_day| Workload {
        name: format!("{}, {name}", shape.name),
        shape,
        input: Rows {
            numbers: rows..2 * rows,
            first_day,
            edition: 2,
            has_ids: !shape.draws_ids,
        },
        mode: "append",
        by_hand: ByHand::APPEND,
    };
    let mut workloads = vec![append("append", 0)];
    if shape.can_grow() {
        workloads.push(append("new partitions", FILLED_DAYS));
    }
    workloads.push(Workload {
        name: format!("{}, upsert", shape.name),
        shape,
        input: Rows {
            numbers: rows / 2..rows / 2 + rows,
            first_day: 0,
            edition: 2,
            has_ids: true,
        },
        mode: "upsert",
        by_hand: ByHand::UPSERT,
    });
    workloads
}

pub async fn run(bench: &Bench) -> Outcome {
    let rows = bench::rows(300_000)?;
    let all = SHAPES.into_iter().flat_map(|shape| workloads(shape, rows));
    let picked = bench.pick(all.collect(), |workload| workload.name.clone())?;

    // A role outlasts the database, so a run that failed has left it.
    let drop_guest = format!("DROP ROLE IF EXISTS {GUEST}");
    let create_guest = format!("CREATE ROLE {GUEST}");
    bench.execute(&[&drop_guest, &create_guest]).await?;
    for workload in picked {
        compare(bench, &workload, rows).await?;
    }
    bench.execute(&["DROP TABLE t", &drop_guest]).await
}

async fn compare(bench: &Bench, workload: &Workload, rows: i64) -> Outcome {
    let Workload { shape, input, .. } = workload;
    let mut url = bench.url.clone();
    if shape.is_written_by_guest {
        // This way the role needs no password, and no line in pg_hba.conf.
        url.push_str(&format!("?options=-c%20role%3D{GUEST}"));
    }
    let contest = Contest {
        name: &workload.name,
        url: &url,
        csv: &csv(bench, &shape.query(input)).await?,
        flags: &[&["--mode", workload.mode], shape.flags].concat(),
        by_hand: workload.by_hand,
    };
    let reset = async |side| {
        let days = match side {
            Side::ByHand => input.first_day + FILLED_DAYS,
            Side::Pgwright => FILLED_DAYS,
        };
        shape.reset(bench, rows, days).await
    };
    contest.run(bench, reset).await
}

async fn csv(bench: &Bench, query: &str) -> Outcome<PathBuf> {
    let path = bench.path("rows.csv");
    let mut file = BufWriter::new(File::create(&path)?);
    let copy = format!("COPY ({query}) TO STDOUT (FORMAT csv, HEADER)");
    let mut lines = pin!(bench.client.copy_out(&copy).await?);
    while let Some(line) = lines.try_next().await? {
        file.write_all(&line)?;
    }
    file.flush()?;
    Ok(path)
}
