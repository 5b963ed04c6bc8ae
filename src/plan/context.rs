//! What a write depends on beside its load and its table.

use crate::request::bulk::Bulk;

/// Fewer staged rows are not worth the statements of a bulk method.
pub(crate) const LARGE_ROWS: u64 = 20_000;
/// Fewer bytes of COPY data are not worth routing on the client.
pub(crate) const LARGE_BYTES: usize = 1 << 20;

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    Write,
    /// Only the table, with the pre-load flags.
    EnsureTable,
    /// Only the partitions that the rows would need.
    EnsurePartitions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransactionOwner {
    /// The write has a transaction to itself.
    Write,
    Batch,
    /// Above READ COMMITTED, the caller's transaction keeps one snapshot throughout.
    Caller {
        fixed_snapshot: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Context {
    pub task: Task,
    pub owner: TransactionOwner,
    /// As `server_version_num` gives it.
    pub version: i32,
    pub bulk: Bulk,
    /// Whether the write, or its whole batch, is to be rolled back.
    pub will_roll_back: bool,
    /// Whether the steps are to be run later and elsewhere. They can then rest on no answer that
    /// depends on the rows.
    pub is_script: bool,
    /// Whether the write has failed on a constraint, and is run again only to find the row.
    pub seeks_failing_row: bool,
}

impl Context {
    /// Whether the transaction sees nothing that others have committed since it began.
    pub fn keeps_snapshot(&self) -> bool {
        self.owner
            == TransactionOwner::Caller {
                fixed_snapshot: true,
            }
    }

    /// Whether so many staged rows are worth a faster way.
    pub fn is_large(&self, rows: u64) -> bool {
        let is_large = match self.bulk {
            Bulk::Auto => rows >= LARGE_ROWS,
            Bulk::Always => true,
            Bulk::Never => false,
        };
        is_large && self.task == Task::Write && !self.is_script
    }
}
