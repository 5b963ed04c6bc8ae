//! How soon an idle `pgwright watch` starts a run, and how its time grows with the queue.

mod common;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use common::{Outcome, median};
use pgwright::{Load, Mode, Source, Target, Writer};

const JOB: &str = "name = 'copy'\non_update = 'up'\n[[write]]\ntable = 'down'\nquery = 'SELECT {{ run.k }}::int AS k, clock_timestamp() AS at'";

#[tokio::main]
async fn main() -> Outcome {
    let url = common::database().await?;
    let client = common::connect(&url).await?;
    let writer = Writer::connect(&url).await?;
    let folder = tempfile::tempdir()?;
    // A DEFAULT partition gives an event for each value, without a table for each.
    let tables = "CREATE TABLE up (k int) PARTITION BY LIST (k); CREATE TABLE rest PARTITION OF up DEFAULT; CREATE TABLE down (k int, at timestamptz)";
    client.batch_execute(tables).await?;
    let job = folder.path().join("job.toml");
    std::fs::write(&job, JOB)?;
    let watch = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pgwright"));
        command
            .arg("watch")
            .arg(&job)
            .args(["--url", &url])
            .stdout(Stdio::null());
        command
    };
    watch().arg("--once").status()?;
    let up = Load::new(Target::new("up")?, Mode::append());
    let values =
        |count: i32| Source::query(format!("SELECT generate_series(1, {count}) AS k"), &[]);

    let mut watcher = watch().spawn()?;
    let mut delays = Vec::new();
    for _ in 0..21 {
        tokio::time::sleep(Duration::from_millis(330)).await;
        let mut batch = writer.batch().await?;
        batch.write(&up, values(1)).await?;
        let before: std::time::SystemTime = batch
            .client()
            .query_one("SELECT clock_timestamp()", &[])
            .await?
            .get(0);
        batch.commit().await?;
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            if let Some(row) = client
                .query_opt("DELETE FROM down RETURNING at", &[])
                .await?
            {
                break delays.push(
                    row.get::<_, std::time::SystemTime>(0)
                        .duration_since(before)?,
                );
            }
        }
    }
    watcher.kill()?;
    watcher.wait()?;
    println!(
        "from COMMIT to the downstream query: median {:.1?}, most {:.1?}",
        median(delays.clone()),
        delays.iter().max().ok_or("no runs")?
    );

    for count in [1000, 10_000] {
        writer.write(&up, values(count)).await?;
        let started = Instant::now();
        watch().arg("--once").status()?;
        let took = started.elapsed();
        let runs = client.execute("DELETE FROM down", &[]).await?;
        println!(
            "{runs} runs for {count} events: {took:.1?}, {:.2?} each",
            took / count.unsigned_abs()
        );
    }
    Ok(())
}
