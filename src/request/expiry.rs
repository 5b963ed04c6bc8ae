//! Which old partitions of a table are to go.

use std::time::Duration;

use super::load::DEFAULT_LOCK_TIMEOUT;
use crate::error::Result;
use crate::syntax::name::GivenName;

/// The partitions that lie wholly before a time, for [`Writer::expire`](crate::Writer::expire). They
/// are those of the table's outermost level on a date or a time.
///
/// ```
/// # use pgwright::*;
/// let quarter = std::time::Duration::from_secs(90 * 24 * 3600);
/// let expiry = Expiry::older_than("shop.orders", quarter)?.detach().dry_run();
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Expiry {
    pub(crate) table: GivenName,
    pub(crate) cut: Cut,
    pub(crate) detach: bool,
    pub(crate) dry_run: bool,
    pub(crate) lock_timeout: Duration,
}

#[derive(Clone, Debug)]
pub(crate) enum Cut {
    Before(String),
    OlderThan(Duration),
}

impl Expiry {
    /// Cuts at an ISO date or time, such as `2026-01-01` or `2026-01-01 06:00+01`. With no offset it is
    /// in the zone of the level, or else in UTC.
    ///
    /// # Errors
    /// Those of [`Target::new`](crate::Target::new).
    pub fn before(table: &str, time: impl Into<String>) -> Result<Self> {
        Self::new(table, Cut::Before(time.into()))
    }

    /// Cuts so long before now, by the server's clock.
    ///
    /// # Errors
    /// Those of [`Target::new`](crate::Target::new).
    pub fn older_than(table: &str, age: Duration) -> Result<Self> {
        Self::new(table, Cut::OlderThan(age))
    }

    /// Keeps the partitions as tables of their own, to archive them.
    pub fn detach(mut self) -> Self {
        self.detach = true;
        self
    }

    /// Only reports the partitions. It keeps nobody waiting.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// As [`Load::lock_timeout`](crate::Load::lock_timeout).
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout;
        self
    }

    fn new(table: &str, cut: Cut) -> Result<Self> {
        Ok(Self {
            table: GivenName::parse(table)?,
            cut,
            detach: false,
            dry_run: false,
            lock_timeout: DEFAULT_LOCK_TIMEOUT,
        })
    }
}
