//! Accounts for every row, once the writers have ended.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;

use tokio_postgres::Client;

use super::figures::Topic;
use super::job::{Job, Table};
use super::server::reconnect;
use super::shared::Soak;

const RUNS: &str = "
    SELECT run_id::int, (report->'rows'->>'inserted')::int8, (report->'rows'->>'updated')::int8,
           (report->'rows'->>'deleted')::int8
    FROM pgwright.runs ORDER BY finished_at";
const OUTSIDERS: &str = "
    SELECT count(*), count(DISTINCT v), (SELECT count(*) FROM tickets) FROM t WHERE k < 0";

pub async fn audit(soak: &Soak) {
    let client = reconnect(&soak.url).await;
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ";
    client.batch_execute(begin).await.unwrap();
    let (replayed, outsiders_deleted) = replay(soak, &client).await;
    compare_jobs_rows(soak, &client, &replayed).await;
    count_outsiders_rows(soak, &client, outsiders_deleted).await;

    let leaves = "SELECT FROM pg_partition_tree('t') WHERE isleaf";
    let leaves = client.execute(leaves, &[]).await.unwrap();
    soak.figures.add(Topic::Writes, "partitions made", leaves);
    let strays = "SELECT relname::text FROM pg_class WHERE relname LIKE 'pgwright\\_load%' AND relkind = 'r'";
    for stray in client.query(strays, &[]).await.unwrap() {
        soak.report_broken(format!("{} was left behind", stray.get::<_, &str>(0)));
    }
}

/// Replays the ledger's runs one after another, and compares every count. Returns the table that
/// they make, and how many rows they say that they deleted beyond those of jobs.
async fn replay(soak: &Soak, client: &Client) -> (Table, u64) {
    let runs = client.query(RUNS, &[]).await.unwrap();
    let mut acknowledged = soak.acknowledged.lock().unwrap();
    let mut table = Table::new();
    let mut outsiders_deleted = 0;
    for run in &runs {
        let job = Job::new(run.get(0));
        let count = |at: usize| run.get::<_, i64>(at) as u64;
        let recorded = (count(1), count(2), count(3));
        let told = acknowledged.remove(&job.id).unwrap_or(recorded);
        let (inserted, updated, mut deleted) = job.replay(&mut table);
        if job.kind.deletes() && recorded.2 > deleted {
            outsiders_deleted += recorded.2 - deleted;
            deleted = recorded.2;
        }
        let expected = (inserted, updated, deleted);
        if recorded != expected || told != expected {
            soak.report_broken(format!(
                "job {}, {:?}, recorded {recorded:?} and told {told:?}, not {expected:?}",
                job.id, job.kind
            ));
        }
    }
    for id in acknowledged.keys() {
        let rows = Job::new(*id).rows.len() as u64;
        soak.figures.add(Topic::Rows, "lost", rows);
        soak.report_broken(format!("job {id} was acknowledged, and is not recorded"));
    }
    let committed = runs.len() as u64;
    soak.figures
        .add(Topic::Writes, "committed with a run id", committed);
    (table, outsiders_deleted)
}

async fn compare_jobs_rows(soak: &Soak, client: &Client, replayed: &Table) {
    let rows = "SELECT p, k, v FROM t WHERE k >= 0";
    let rows = client.query(rows, &[]).await.unwrap();
    let found: BTreeSet<((i32, i32), i32)> = rows
        .iter()
        .map(|row| ((row.get(0), row.get(1)), row.get(2)))
        .collect();
    let expected = BTreeSet::from_iter(replayed.clone());
    let lost = expected.difference(&found).count();
    let surplus = rows.len() - (expected.len() - lost);
    soak.figures.add(Topic::Rows, "lost", lost as u64);
    soak.figures.add(Topic::Rows, "doubled", surplus as u64);
}

/// Each outsider's row that was committed has one ticket. It is still in the table, or else it is
/// among those that jobs say they have `deleted`.
async fn count_outsiders_rows(soak: &Soak, client: &Client, deleted: u64) {
    let row = client.query_one(OUTSIDERS, &[]).await.unwrap();
    let [left, distinct, tickets] = [0, 1, 2].map(|at| row.get::<_, i64>(at) as u64);
    let fewest = u64::from(soak.outsiders_acknowledged.load(SeqCst));
    let most = fewest + u64::from(soak.outsiders_in_doubt.load(SeqCst));
    let accounted = distinct + deleted;
    let lost = fewest.saturating_sub(tickets) + tickets.saturating_sub(accounted);
    let doubled =
        tickets.saturating_sub(most) + accounted.saturating_sub(tickets) + (left - distinct);
    soak.figures.add(Topic::Rows, "lost", lost);
    soak.figures.add(Topic::Rows, "doubled", doubled);
    soak.figures.add(Topic::Rows, "of outsiders", tickets);
}
