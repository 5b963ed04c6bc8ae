//! The news that a partition was written.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

use crate::driver::Row;
use crate::error::{Error, ErrorKind, Result};
use crate::report::PartitionValues;

/// The news, for one subscriber, that rows of one partition were inserted, updated or deleted.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer) -> Result<()> {
/// for event in writer.events(None).await? {
///     let (from, to): (Vec<_>, Vec<_>) = (event.values().collect(), event.ends().collect());
///     println!("{} has yet to see {} {from:?}..{to:?}", event.subscriber(), event.table());
///     println!("{} failures, the last being {:?}", event.attempts(), event.error());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub(super) id: i64,
    subscriber: String,
    table: String,
    values: PartitionValues,
    ends: PartitionValues,
    created_at: String,
    attempts: u32,
    error: Option<String>,
}

impl Event {
    pub(super) fn read(row: &Row) -> Result<Self> {
        let values = |column: usize| {
            serde_json::from_str(row.get(column)?).map_err(|cause| {
                Error::new(
                    ErrorKind::Database,
                    format!("a row of pgwright.events cannot be read: {cause}"),
                )
            })
        };
        Ok(Self {
            id: row.get(0)?,
            subscriber: row.get(1)?,
            table: row.get(2)?,
            values: values(3)?,
            ends: values(4)?,
            created_at: row
                .get::<DateTime<Utc>>(5)?
                .to_rfc3339_opts(SecondsFormat::Micros, true),
            attempts: row.get::<i32>(6)?.unsigned_abs(),
            error: row.get(7)?,
        })
    }

    /// What a report says of it.
    #[cfg(feature = "jobs")]
    pub(crate) fn as_trigger(&self) -> crate::report::Trigger {
        crate::report::Trigger {
            table: self.table.clone(),
            values: self.values.clone(),
        }
    }

    /// Its number in the ledger, for [`Writer::drop_event`](crate::Writer::drop_event).
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Whom it is for.
    pub fn subscriber(&self) -> &str {
        &self.subscriber
    }

    /// The table that was written, with its schema.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The partition, as in [`WrittenPartition::values`](crate::WrittenPartition::values).
    pub fn values(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.values.pairs()
    }

    /// Each RANGE level's column with its upper bound, which is `None` if it has none.
    pub fn ends(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.ends.pairs()
    }

    /// How often handling it has failed.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Why it last failed.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}
