//! How many rows and files a write read and changed.

use serde::{Deserialize, Serialize};

use crate::request::mode::Action;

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
    /// `None` unless the load sets rows aside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rejected: Option<u64>,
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

    /// Input rows that [`Load::rejects`](crate::Load::rejects) has set aside.
    pub fn rejected(&self) -> u64 {
        self.rejected.unwrap_or_default()
    }
}

/// What [`Load::new_files`](crate::Load::new_files) has made of the source's files.
///
/// ```no_run
/// # use pgwright::*;
/// # fn example(report: Report) {
/// if let Some(files) = report.files() {
///     println!("{} files are loaded, and {} left out", files.loaded(), files.skipped());
/// }
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileCounts {
    pub(crate) loaded: u64,
    pub(crate) skipped: u64,
}

impl FileCounts {
    /// Files that the write has read.
    pub fn loaded(&self) -> u64 {
        self.loaded
    }

    /// Files that the table has had before, or that have no bytes yet.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }
}
