//! What an operator runs beside the writes: backups, VACUUM and index builds.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tokio::process::Command;
use tokio_postgres::Client;

use super::figures::Topic;
use super::job::{Job, Table};
use super::server::{is_lost, reconnect};
use super::shared::Soak;

const WRITES_PER_DUMP: i32 = 2000;
const WRITES_PER_VACUUM: i32 = 2000;
const WRITES_PER_INDEX: i32 = 1000;

const PARTITION_NAME: &str = "
    SELECT oid::regclass::text FROM pg_class WHERE pg_get_expr(relpartbound, 0) = format('FOR VALUES IN (%s)', $1::int)";

pub async fn vacuum(soak: Arc<Soak>) {
    let vacuum = async |client: &Client| client.batch_execute("VACUUM (ANALYZE)").await;
    for moment in soak.moments("vacuum", WRITES_PER_VACUUM) {
        soak.reach(moment).await;
        maintain(&soak, "vacuums", vacuum).await;
    }
}

/// Indexes a partition that is being written and swapped.
pub async fn build_indexes(soak: Arc<Soak>) {
    for moment in soak.moments("index", WRITES_PER_INDEX) {
        soak.reach(moment).await;
        let busy = soak.busy_partition.load(SeqCst);
        let build = async move |client: &Client| {
            let partition: String = client.query_one(PARTITION_NAME, &[&busy]).await?.get(0);
            let drop = "DROP INDEX CONCURRENTLY IF EXISTS by_v";
            client.batch_execute(drop).await?;
            let create = format!("CREATE INDEX CONCURRENTLY by_v ON {partition} (v)");
            client.batch_execute(&create).await
        };
        maintain(&soak, "index builds", build).await;
    }
}

/// Does the `work`, and again if a crash cuts it short.
async fn maintain(
    soak: &Soak,
    what: &str,
    work: impl AsyncFn(&Client) -> Result<(), tokio_postgres::Error>,
) {
    loop {
        match work(&reconnect(&soak.url).await).await {
            Ok(()) => return soak.figures.count(Topic::Neighbours, what),
            Err(error) if is_lost(&error) => {}
            Err(error) => {
                return soak.report_broken(format!("one of the {what} failed: {error:?}"));
            }
        }
    }
}

/// A dump may fail, as when a partition that it has listed is swapped. It is then made again.
pub async fn dump(soak: Arc<Soak>, pg_dump: PathBuf) {
    const MOST_TRIES: usize = 100;
    let mut command = Command::new(pg_dump);
    command.args(["--data-only", "--dbname", &soak.url]);
    command.kill_on_drop(true);
    for moment in soak.moments("dump", WRITES_PER_DUMP) {
        soak.reach(moment).await;
        for tries in 1.. {
            // Waits out a crash.
            reconnect(&soak.url).await;
            let output = command.output().await.expect("pg_dump");
            if output.status.success() {
                soak.figures.count(Topic::Neighbours, "dumps");
                check_dump(&soak, str::from_utf8(&output.stdout).unwrap());
                break;
            }
            soak.figures.count(Topic::Neighbours, "dumps that failed");
            let complaint = String::from_utf8_lossy(&output.stderr);
            assert!(tries < MOST_TRIES, "no dump gets through: {complaint}");
        }
    }
}

/// The dump's own ledger says which partitions had rows in its snapshot. A swap since then may have
/// changed those rows, but no job's swap leaves a partition without any.
fn check_dump(soak: &Soak, dump: &str) {
    let mut runs: Vec<(&str, i32)> = Vec::new();
    let mut filled: BTreeSet<i32> = BTreeSet::new();
    let mut lines = dump.lines();
    while let Some(line) = lines.next() {
        let is_ledger = line.starts_with("COPY pgwright.runs (id, table_name, run_id, finished_at");
        let is_partition = line.starts_with("COPY public.") && line.contains(" (p, k, v) ");
        if !is_ledger && !is_partition {
            continue;
        }
        for row in lines.by_ref().take_while(|row| *row != "\\.") {
            let fields: Vec<&str> = row.splitn(5, '\t').collect();
            if is_ledger {
                runs.push((fields[3], fields[2].parse().unwrap()));
            } else if !fields[1].starts_with('-') {
                filled.insert(fields[0].parse().unwrap());
            }
        }
    }
    assert!(!runs.is_empty(), "the dump has no ledger");

    // Times in one zone sort as text.
    runs.sort_unstable();
    let last_reset = runs
        .iter()
        .rposition(|(_, id)| Job::new(*id).replaces_table());
    let mut table = Table::new();
    for (_, id) in &runs[last_reset.unwrap_or(0)..] {
        Job::new(*id).replay(&mut table);
    }
    let expected: BTreeSet<i32> = table.keys().map(|(p, _)| *p).collect();
    for partition in expected.difference(&filled) {
        soak.report_broken(format!("a dump exited with 0, and {partition} is empty"));
    }
}
