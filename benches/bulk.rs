//! Large loads through the binary, beside the SQL that people write by hand. With `scale`, memory
//! and growth instead.

mod common;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::{Outcome, median};
use futures_util::SinkExt;
use pgwright::arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use tokio_postgres::Client;

const ROWS: i64 = 1_000_000;
const TABLE: &str = "DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint, customer int, note text, day int) PARTITION BY LIST (day)";
const INDEXES: &str = "ALTER TABLE t ADD PRIMARY KEY (id, day); CREATE INDEX ON t (customer)";
const STAGE: &str = "CREATE TEMP TABLE s (LIKE t) ON COMMIT DROP";
const UPSERT: &str = "INSERT INTO t TABLE s ON CONFLICT (id, day) DO UPDATE SET customer = excluded.customer, note = excluded.note";

/// Writes the rows `ids` in no order, as CSV and as Parquet. One in `every` differs from what the
/// table holds.
fn files(
    folder: &Path,
    ids: std::ops::Range<i64>,
    every: i64,
    day: impl Fn(i64) -> i64,
) -> Outcome<[PathBuf; 2]> {
    let paths = ["rows.csv", "rows.parquet"].map(|name| folder.join(name));
    let mut csv = BufWriter::new(File::create(&paths[0])?);
    let mut parquet = None;
    let count = ids.end - ids.start;
    writeln!(csv, "id,customer,note,day")?;
    for first in (0..count).step_by(50_000) {
        let ids: Vec<i64> = (first..first + 50_000)
            .map(|step| ids.start + step * 15_485_863 % count)
            .collect();
        let note = |id: &i64| format!("{}{id:032x}", if id % every == 0 { "new" } else { "" });
        let customer = |id: &i64| (id * 7919 % 100_003) as i32;
        let day = |id: &i64| day(*id) as i32;
        ids.iter()
            .try_for_each(|id| writeln!(csv, "{id},{},{},{}", customer(id), note(id), day(id)))?;
        let batch = RecordBatch::try_from_iter([
            ("id", Arc::new(Int64Array::from(ids.clone())) as ArrayRef),
            (
                "customer",
                Arc::new(Int32Array::from_iter_values(ids.iter().map(customer))),
            ),
            (
                "note",
                Arc::new(StringArray::from_iter_values(ids.iter().map(note))),
            ),
            (
                "day",
                Arc::new(Int32Array::from_iter_values(ids.iter().map(day))),
            ),
        ])?;
        if parquet.is_none() {
            parquet = Some(parquet::arrow::ArrowWriter::try_new(
                File::create(&paths[1])?,
                batch.schema(),
                None,
            )?);
        }
        parquet
            .iter_mut()
            .try_for_each(|writer| writer.write(&batch))?;
    }
    csv.flush()?;
    parquet
        .map(parquet::arrow::ArrowWriter::close)
        .transpose()?;
    Ok(paths)
}

/// A million rows in the first ten of these days.
async fn reset(client: &Client, days: i64) -> Outcome {
    let partitions: String = (0..days)
        .map(|day| format!("CREATE TABLE t_{day} PARTITION OF t FOR VALUES IN ({day});"))
        .collect();
    let rows = format!(
        "INSERT INTO t SELECT i, i * 7919 % 100003, lpad(to_hex(i), 32, '0'), i / 100000 FROM generate_series(0::int8, {ROWS} - 1) i"
    );
    for sql in [
        TABLE,
        &partitions,
        &rows,
        INDEXES,
        "VACUUM ANALYZE t",
        "CHECKPOINT",
    ] {
        client.batch_execute(sql).await?;
    }
    Ok(())
}

/// The time of one run, and its peak memory in kB where Linux tells it.
fn pgwright(url: &str, file: &Path, flags: &[&str]) -> Outcome<(Duration, u64)> {
    let started = Instant::now();
    let mut peak = 0;
    let mut command = Command::new(env!("CARGO_BIN_EXE_pgwright"));
    let mut child = command
        .args(["write", "t", "--url", url])
        .arg(file)
        .args(flags)
        .stdout(Stdio::null())
        .spawn()?;
    loop {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let high = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim_end_matches("kB")
                .trim()
                .parse()
                .ok()
        });
        peak = high.unwrap_or(peak);
        match child.try_wait()? {
            Some(status) if status.success() => return Ok((started.elapsed(), peak)),
            Some(_) => return Err("the write failed".into()),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}

async fn by_hand(client: &Client, csv: &Path, before: &str, after: &str) -> Outcome<Duration> {
    let started = Instant::now();
    client.batch_execute(&format!("BEGIN; {before}")).await?;
    let copy = format!(
        "COPY {} FROM STDIN (FORMAT csv, HEADER)",
        if before == STAGE { "s" } else { "t" }
    );
    let mut sink = pin!(client.copy_in(&copy).await?);
    for piece in std::fs::read(csv)?.chunks(1 << 16) {
        sink.feed(bytes::Bytes::copy_from_slice(piece)).await?;
    }
    sink.finish().await?;
    client.batch_execute(&format!("{after}; COMMIT")).await?;
    Ok(started.elapsed())
}

async fn compare(url: &str, client: &Client, folder: &Path) -> Outcome {
    let runs = std::env::var("PGWRIGHT_BENCH_RUNS").map_or(Ok(3), |runs| runs.parse())?;
    let sync = format!(
        "ANALYZE s; DELETE FROM t WHERE NOT EXISTS (SELECT FROM s WHERE (s.id, s.day) = (t.id, t.day)); {UPSERT}"
    );
    let delete = "DELETE FROM t WHERE day >= 5";
    let replace = [
        "--mode",
        "overwrite",
        "--where",
        "day >= 5",
        "--strategy",
        "swap",
    ];
    // The name, the ids, how many rows there are for each one that differs, the days that exist,
    // flags, and the SQL around COPY.
    let workloads = [
        (
            "append, new partitions",
            ROWS..2 * ROWS,
            1,
            10,
            &[][..],
            "",
            "",
        ),
        (
            "append, existing partitions",
            ROWS..2 * ROWS,
            1,
            20,
            &[],
            "",
            "",
        ),
        ("replace", ROWS / 2..ROWS, 1, 10, &replace[..4], delete, ""),
        ("replace, swap", ROWS / 2..ROWS, 1, 10, &replace, delete, ""),
        (
            "upsert",
            ROWS * 3 / 4..ROWS * 5 / 4,
            1,
            10,
            &["--mode", "upsert"],
            STAGE,
            UPSERT,
        ),
        (
            "sync",
            ROWS / 100..ROWS + ROWS / 100,
            100,
            10,
            &["--mode", "sync"],
            STAGE,
            &sync,
        ),
    ];
    let checksum = async || {
        client
            .query_one("SELECT sum(hashtext(t::text)) FROM t", &[])
            .await
            .map(|row| row.get::<_, i64>(0))
    };
    for (name, ids, every, days, flags, before, after) in workloads {
        let [csv, _] = files(folder, ids, every, |id| id / 100_000)?;
        let mut theirs = Vec::new();
        let mut ours = Vec::new();
        for _ in 0..runs {
            reset(client, 20).await?;
            theirs.push(by_hand(client, &csv, before, after).await?);
            let expected = checksum().await?;
            reset(client, days).await?;
            ours.push(pgwright(url, &csv, flags)?.0);
            if checksum().await? != expected {
                return Err(format!("{name}: the tables differ").into());
            }
        }
        let theirs = median(theirs);
        let ours = median(ours);
        println!(
            "{name}: by hand {theirs:.2?}, pgwright {ours:.2?}, {:.2} times as fast",
            theirs.div_duration_f64(ours)
        );
    }
    Ok(())
}

async fn scale(url: &str, client: &Client, folder: &Path) -> Outcome {
    for (rows, days) in [(ROWS, 10), (10 * ROWS, 10), (10 * ROWS, 500)] {
        for file in files(folder, 0..rows, 1, |id| id % days)? {
            client.batch_execute(&format!("{TABLE}; {INDEXES}")).await?;
            client.batch_execute("CHECKPOINT").await?;
            let (took, peak) = pgwright(url, &file, &[])?;
            println!(
                "{rows} rows, {days} partitions, {:?}: {took:.2?}, {} MB",
                file.extension().unwrap_or_default(),
                peak / 1000
            );
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Outcome {
    let url = common::database().await?;
    let client = common::connect(&url).await?;
    let folder = tempfile::tempdir()?;
    match std::env::args().any(|argument| argument == "scale") {
        true => scale(&url, &client, folder.path()).await,
        false => compare(&url, &client, folder.path()).await,
    }
}
