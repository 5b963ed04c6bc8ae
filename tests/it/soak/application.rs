//! The sessions of an application, which use the table in plain SQL. Only a crash may fail them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use super::figures::Topic;
use super::job::{KEYS, roll};
use super::server::{is_lost, reconnect};
use super::shared::Soak;

/// In one snapshot: the jobs' rows that lack their twin, and the rows beyond what the ledger and
/// the tickets account for. The first finds a write that shows in only some partitions, the second
/// one that shows only some of its steps.
const TORN: &str = "
    SELECT count(*) FILTER (WHERE k >= 0 AND copies <> 2),
           (coalesce(sum(copies), 0) - (SELECT coalesce(sum(growth), 0) FROM pgwright.runs)
                                     - (SELECT count(*) FROM tickets))::int8
    FROM (SELECT k, count(*) AS copies FROM t GROUP BY abs(p), k, v) twins";

const WRITES_PER_SLOW_READERS: i32 = 2500;
const PAUSE: Duration = Duration::from_millis(20);

struct Session {
    soak: Arc<Soak>,
    client: Client,
}

impl Session {
    async fn new(soak: &Arc<Soak>) -> Self {
        Self {
            client: reconnect(&soak.url).await,
            soak: soak.clone(),
        }
    }

    /// Runs one of the statements that are counted as `what`. `None` if it failed.
    async fn run(&mut self, what: &str, sql: &str, params: &[i32]) -> Option<Vec<Row>> {
        let params: Vec<_> = params.iter().map(|n| (n as _, Type::INT4)).collect();
        match self.client.query_typed(sql, &params).await {
            Ok(rows) => {
                self.soak.figures.count(Topic::Neighbours, what);
                return Some(rows);
            }
            Err(error) if is_lost(&error) => self.client = reconnect(&self.soak.url).await,
            Err(error) => {
                let promise = format!("one of the {what} failed: {error:?}");
                self.soak.report_broken(promise);
            }
        }
        None
    }

    fn busy_partition(&self) -> i32 {
        self.soak.busy_partition.load(SeqCst)
    }
}

pub async fn insert(soak: Arc<Soak>) {
    let mut session = Session::new(&soak).await;
    while !soak.is_over() {
        let row = [session.busy_partition(), soak.outsiders_key()];
        let sql = "INSERT INTO t (p, k) VALUES ($1, $2)";
        let tally = match session.run("plain inserts", sql, &row).await {
            Some(_) => &soak.outsiders_acknowledged,
            None => &soak.outsiders_in_doubt,
        };
        tally.fetch_add(1, SeqCst);
        sleep(PAUSE).await;
    }
}

/// Makes new versions of the rows that the jobs fight over. Their values stay, as the replay knows
/// only of jobs.
pub async fn update(soak: Arc<Soak>) {
    let mut session = Session::new(&soak).await;
    for turn in (0_u64..).take_while(|_| !soak.is_over()) {
        let row = [session.busy_partition(), roll(turn, KEYS)];
        let sql = "UPDATE t SET v = v WHERE p = $1 AND k = $2";
        session.run("plain updates", sql, &row).await;
        sleep(PAUSE).await;
    }
}

pub async fn read_points(soak: Arc<Soak>) {
    let mut session = Session::new(&soak).await;
    while !soak.is_over() {
        let row = [session.busy_partition(), 0];
        let sql = "SELECT v FROM t WHERE p = $1 AND k = $2";
        let hangs = soak.hangs.load(SeqCst);
        let started = Instant::now();
        if session.run("point reads", sql, &row).await.is_some() {
            let met_hang = hangs % 2 == 1 || soak.hangs.load(SeqCst) != hangs;
            let when = if met_hang {
                "while a client hung"
            } else {
                "while none hung"
            };
            soak.figures.note_wait(when, started.elapsed());
        }
        sleep(PAUSE).await;
    }
}

pub async fn read_whole(soak: Arc<Soak>) {
    let mut session = Session::new(&soak).await;
    while !soak.is_over() {
        let started = Instant::now();
        if let Some(rows) = session.run("whole reads", TORN, &[]).await {
            let torn: (i64, i64) = (rows[0].get(0), rows[0].get(1));
            if torn != (0, 0) {
                soak.report_broken(format!("a reader saw a torn state: {torn:?}"));
            }
        }
        // Leaves most of the processor to the writers, however large the table grows.
        sleep(started.elapsed().min(Duration::from_millis(100)) * 9).await;
    }
}

/// Now and then, queries of a second each that overlap, so that the table is never free.
pub async fn read_slowly(soak: Arc<Soak>) {
    let reader = async |delay: u64| {
        sleep(Duration::from_millis(delay)).await;
        let mut session = Session::new(&soak).await;
        let sql = "SELECT pg_sleep(1), (SELECT count(*) FROM t)";
        for _ in 0..2 {
            while session.run("slow reads", sql, &[]).await.is_none() {}
        }
    };
    for moment in soak.moments("slow readers", WRITES_PER_SLOW_READERS) {
        soak.reach(moment).await;
        tokio::join!(reader(0), reader(330), reader(660));
    }
}
