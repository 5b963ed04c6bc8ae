//! Which of the recorded runs to list.

use std::time::{Duration, SystemTime};

/// Chooses the runs that [`Writer::find_runs`](crate::Writer::find_runs) lists. A run must meet all
/// that it says.
///
/// ```
/// # use pgwright::*;
/// let last_night = RunFilter::new().failed().within(std::time::Duration::from_secs(12 * 3600));
/// let latest = RunFilter::new().table("shop.orders").job("daily").limit(10);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunFilter {
    pub(super) table: Option<String>,
    pub(super) failed: bool,
    pub(super) job: Option<String>,
    pub(super) within: Option<Duration>,
    pub(super) since: Option<SystemTime>,
    pub(super) limit: Option<usize>,
}

impl RunFilter {
    /// All runs that have committed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Those of this table, named as in SQL.
    pub fn table(mut self, name: impl Into<String>) -> Self {
        self.table = Some(name.into());
        self
    }

    /// The runs that have failed, in place of those that have committed.
    pub fn failed(mut self) -> Self {
        self.failed = true;
        self
    }

    /// Those of this [job](crate::Report::job).
    pub fn job(mut self, name: impl Into<String>) -> Self {
        self.job = Some(name.into());
        self
    }

    /// Those that ended at most so long ago, by the server's clock.
    pub fn within(mut self, age: Duration) -> Self {
        self.within = Some(age);
        self
    }

    /// Those that ended at this time or later.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.since = Some(time);
        self
    }

    /// Only the latest so many. They are still listed oldest first.
    pub fn limit(mut self, runs: usize) -> Self {
        self.limit = Some(runs);
        self
    }

    pub(super) fn of(table: Option<&str>) -> Self {
        Self {
            table: table.map(str::to_owned),
            ..Self::default()
        }
    }
}
