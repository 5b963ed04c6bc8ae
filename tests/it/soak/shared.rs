//! What the soak test's tasks share.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use tokio::time::sleep;

use super::figures::Figures;
use super::job::{Job, roll};

#[derive(Default)]
pub struct Soak {
    pub url: String,
    /// How many writes to make at least.
    pub writes: i32,
    pub figures: Figures,
    /// The jobs that a writer was told are in the table, with the counts that it was told.
    pub acknowledged: Mutex<BTreeMap<i32, (u64, u64, u64)>>,
    /// The promises that were broken. The test goes on, so that a long run still gives its figures.
    pub broken: Mutex<Vec<String>>,
    /// The outsiders' rows that their writers were told are in the table.
    pub outsiders_acknowledged: AtomicU32,
    /// Those whose writers could not be told.
    pub outsiders_in_doubt: AtomicU32,
    /// Goes up when a client starts to hang, and again when that is over.
    pub hangs: AtomicU32,
    /// A partition that exists, and that the jobs are writing.
    pub busy_partition: AtomicI32,
    started_writes: AtomicI32,
    outsiders_keys: AtomicI32,
    over: AtomicBool,
}

impl Soak {
    pub fn new(url: String, writes: i32) -> Self {
        Self {
            url,
            writes,
            ..Self::default()
        }
    }

    /// Counts a write as started, and gives its number.
    pub fn next_write(&self) -> i32 {
        self.started_writes.fetch_add(1, SeqCst)
    }

    pub fn next_job(&self) -> Job {
        Job::new(self.next_write())
    }

    pub fn progress(&self) -> i32 {
        self.started_writes.load(SeqCst)
    }

    /// A key that no row has had. Only outsiders' keys are negative.
    pub fn outsiders_key(&self) -> i32 {
        self.outsiders_keys.fetch_sub(1, SeqCst) - 1
    }

    pub fn report_broken(&self, promise: String) {
        self.broken.lock().unwrap().push(promise);
    }

    /// When to do `what`: once in so many `writes`, and once in the shortest run. Moments go by the
    /// writers' progress and not by the clock, so that a slow machine still gets through.
    pub fn moments(&self, what: &str, writes: i32) -> Vec<i32> {
        let times = (self.writes / writes).max(1);
        let stretch = (self.writes / times).max(1);
        let moment = |n: i32| n * stretch + roll((what, n), stretch);
        (0..times).map(moment).collect()
    }

    pub async fn reach(&self, moment: i32) {
        while self.progress() < moment {
            sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn end(&self) {
        self.over.store(true, SeqCst);
    }

    pub fn is_over(&self) -> bool {
        self.over.load(SeqCst)
    }
}
