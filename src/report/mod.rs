//! What a write did.

mod method;

use std::time::{Duration, Instant, SystemTime};

use chrono::DateTime;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

pub use method::{ChosenMethod, Method};

use crate::error::{Error, ErrorKind, Result};
use crate::request::mode::Action;

/// What a write did. It serializes to the command line's JSON.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, load: Load) -> Result<()> {
/// let report = writer.write(&load, Source::query("TABLE incoming", &[])).await?;
/// println!("{} into {}: {:?} in {:?}", report.mode(), report.table(), report.status(), report.elapsed());
/// println!("{:?} in {} partitions", report.rows(), report.partitions().len());
/// report.warnings().iter().for_each(|warning| eprintln!("{warning}"));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub(crate) status: Status,
    pub(crate) table: String,
    pub(crate) mode: String,
    pub(crate) run_id: Option<String>,
    pub(crate) seconds: f64,
    pub(crate) rows: RowCounts,
    pub(crate) partitions: Vec<WrittenPartition>,
    #[serde(default, deserialize_with = "method::known_methods")]
    pub(crate) methods: Vec<ChosenMethod>,
    pub(crate) warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) finished_at: Option<String>,
}

/// How a write ended.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, load: Load) -> Result<()> {
/// let report = writer.write(&load, Source::query("TABLE incoming", &[])).await?;
/// if report.status() == Status::AlreadyApplied {
///     println!("run {:?} was done before", report.run_id());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The rows are in the table.
    Committed,
    /// It was a dry run, or its batch was rolled back.
    RolledBack,
    /// Its run id was used before. The counts are those of that run.
    AlreadyApplied,
    /// It is part of a batch or a caller's transaction that is still open.
    Pending,
}

impl Report {
    /// A report of nothing done yet.
    pub(crate) fn new(table: String, mode: &str) -> Self {
        Self {
            status: Status::Pending,
            table,
            mode: mode.to_owned(),
            run_id: None,
            seconds: 0.0,
            rows: RowCounts::default(),
            partitions: Vec::new(),
            methods: Vec::new(),
            warnings: Vec::new(),
            finished_at: None,
        }
    }

    /// As the ledger stores it. Later versions may add keys, and never change these.
    pub(crate) fn json(&self) -> String {
        serde_json::to_string(self).expect("a report has only strings and numbers")
    }

    pub(crate) fn read(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|cause| {
            Error::new(
                ErrorKind::Database,
                format!("a report in pgwright.runs cannot be read: {cause}"),
            )
        })
    }

    /// The report once its transaction has ended this way.
    pub(crate) fn ended(self, status: Status) -> Self {
        Self {
            status: if self.status == Status::Pending {
                status
            } else {
                self.status
            },
            ..self
        }
    }

    pub(crate) fn committed(self) -> Self {
        self.ended(Status::Committed)
    }

    pub(crate) fn since(self, started: Instant) -> Self {
        let repeat = self.status == Status::AlreadyApplied;
        Self {
            seconds: if repeat {
                self.seconds
            } else {
                started.elapsed().as_secs_f64()
            },
            ..self
        }
    }

    /// How the write ended.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The table's name with its schema, quoted where SQL needs it.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The mode's name.
    pub fn mode(&self) -> &str {
        &self.mode
    }

    /// The write's run id, if it had one.
    pub fn run_id(&self) -> Option<&str> {
        self.run_id.as_deref()
    }

    /// How long it took.
    pub fn elapsed(&self) -> Duration {
        Duration::try_from_secs_f64(self.seconds).unwrap_or_default()
    }

    /// In [`Writer::history`](crate::Writer::history), when the run was recorded.
    pub fn finished_at(&self) -> Option<SystemTime> {
        DateTime::parse_from_rfc3339(self.finished_at.as_deref()?)
            .ok()
            .map(Into::into)
    }

    /// The exact row counts.
    pub fn rows(&self) -> RowCounts {
        self.rows
    }

    /// The partitions where a row was inserted, updated or deleted. An unpartitioned table is one
    /// partition with no values.
    pub fn partitions(&self) -> &[WrittenPartition] {
        &self.partitions
    }

    /// How the rows got into their partitions, and why by no faster way. It is empty for a call that writes no rows,
    /// such as [`Writer::view`](crate::Writer::view).
    pub fn methods(&self) -> &[ChosenMethod] {
        &self.methods
    }

    /// What a person should know about this write.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The row counts of a write.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, load: Load) -> Result<()> {
/// let rows = writer.write(&load, Source::query("TABLE incoming", &[])).await?.rows();
/// println!("of {} rows, {} were known and {} left out", rows.read(), rows.unchanged(), rows.skipped());
/// println!("+{} ~{} -{}", rows.inserted(), rows.updated(), rows.deleted());
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCounts {
    pub(crate) read: u64,
    pub(crate) inserted: u64,
    pub(crate) updated: u64,
    pub(crate) deleted: u64,
    pub(crate) unchanged: u64,
    pub(crate) skipped: u64,
}

impl RowCounts {
    pub(crate) fn add(&mut self, action: Action, rows: u64) {
        match action {
            Action::Insert => self.inserted += rows,
            Action::Update => self.updated += rows,
            Action::Delete => self.deleted += rows,
            Action::Nothing => {}
        }
    }

    /// Rows in the input.
    pub fn read(&self) -> u64 {
        self.read
    }

    /// Rows added to the table.
    pub fn inserted(&self) -> u64 {
        self.inserted
    }

    /// Rows of the table that were changed. One that moves to another partition counts once.
    pub fn updated(&self) -> u64 {
        self.updated
    }

    /// Rows removed from the table, by the mode or by a pre-load flag.
    pub fn deleted(&self) -> u64 {
        self.deleted
    }

    /// Input rows that the table already held exactly, and that were not rewritten.
    pub fn unchanged(&self) -> u64 {
        self.unchanged
    }

    /// Input rows that lost to a duplicate, or that no clause took.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }
}

/// A partition that a write changed.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, load: Load) -> Result<()> {
/// let report = writer.write(&load, Source::query("TABLE incoming", &[])).await?;
/// for new in report.partitions().iter().filter(|partition| partition.created()) {
///     println!("{:?}", new.values().collect::<Vec<_>>());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenPartition {
    pub(crate) values: PartitionValues,
    pub(crate) created: bool,
}

impl WrittenPartition {
    /// Each partition column with its value, outermost first: a LIST level's value or a RANGE level's
    /// lower bound. Dates and times are ISO 8601, and `None` is NULL.
    pub fn values(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.values.pairs()
    }

    /// Whether this write created the partition.
    pub fn created(&self) -> bool {
        self.created
    }
}

/// A JSON object that keeps the order of the levels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PartitionValues(pub Vec<(String, Option<String>)>);

impl PartitionValues {
    pub fn pairs(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0
            .iter()
            .map(|(column, value)| (column.as_str(), value.as_deref()))
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("partition values are strings")
    }

    /// Puts 2 before 10.
    fn sort_key(&self) -> impl Iterator<Item = (&str, Option<i128>, Option<&str>)> {
        self.0.iter().map(|(column, value)| {
            (
                &**column,
                value.as_ref().and_then(|text| text.parse().ok()),
                value.as_deref(),
            )
        })
    }
}

impl Ord for PartitionValues {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.sort_key().cmp(other.sort_key())
    }
}

impl PartialOrd for PartitionValues {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Display for PartitionValues {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pairs = self
            .0
            .iter()
            .map(|(column, value)| format!("{column} = {}", value.as_deref().unwrap_or("NULL")));
        f.write_str(&crate::syntax::name::listed(pairs))
    }
}

impl Serialize for PartitionValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        self.0
            .iter()
            .try_for_each(|(column, value)| map.serialize_entry(column, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for PartitionValues {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;

        impl<'de> serde::de::Visitor<'de> for InOrder {
            type Value = PartitionValues;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("partition columns with their values")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(
                self,
                mut map: A,
            ) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(PartitionValues)
            }
        }

        deserializer.deserialize_map(InOrder)
    }
}
