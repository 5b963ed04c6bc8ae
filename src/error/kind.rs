//! The kinds of error, which tell a caller what to do next.

use std::fmt;

/// What went wrong, in terms of what a caller can do about it.
///
/// ```
/// # use pgwright::*;
/// assert_eq!(ErrorKind::DuplicateKey.as_str(), "duplicate_key");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options contradict each other, the mode or the source.
    InvalidOptions,
    /// The source cannot be read, or a value is not of its column's type.
    InvalidInput,
    /// The source's columns differ from the table's.
    SchemaMismatch,
    /// The table is partitioned differently, or no partition can hold a row.
    PartitionMismatch,
    /// An input row does not satisfy the write's predicate.
    OutsidePredicate,
    /// Two input rows have the same key.
    DuplicateKey,
    /// An input row has NULL in its key.
    NullKey,
    /// One of the table's own constraints refused a row.
    Constraint,
    /// The target cannot take this write.
    UnsupportedTarget,
    /// A guard or a cap stopped the write.
    Guard,
    /// The role lacks a privilege.
    Permission,
    /// Another session was in the way. Try again.
    Conflict,
    /// The server could not be reached, or the connection was lost. Try again.
    Connection,
    /// Anything else that the server refused.
    Database,
    /// The connection was lost during COMMIT, and the server could not be asked how it ended.
    CommitUnknown,
}

impl ErrorKind {
    /// The kind's name in JSON output, such as `invalid_input`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidOptions => "invalid_options",
            Self::InvalidInput => "invalid_input",
            Self::SchemaMismatch => "schema_mismatch",
            Self::PartitionMismatch => "partition_mismatch",
            Self::OutsidePredicate => "outside_predicate",
            Self::DuplicateKey => "duplicate_key",
            Self::NullKey => "null_key",
            Self::Constraint => "constraint",
            Self::UnsupportedTarget => "unsupported_target",
            Self::Guard => "guard",
            Self::Permission => "permission",
            Self::Conflict => "conflict",
            Self::Connection => "connection",
            Self::Database => "database",
            Self::CommitUnknown => "commit_unknown",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
