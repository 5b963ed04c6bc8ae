//! The modes in which a write locks tables.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LockMode {
    /// Keeps out DDL and maintenance, but no query.
    ShareUpdateExclusive,
    /// Keeps out writers too.
    ShareRowExclusive,
    /// Also those that only lock rows.
    Exclusive,
    /// Keeps out readers too.
    AccessExclusive,
}

/// Every mode as `pg_locks` names it, from the weakest.
const HELD: [&str; 8] = [
    "AccessShareLock",
    "RowShareLock",
    "RowExclusiveLock",
    "ShareUpdateExclusiveLock",
    "ShareLock",
    "ShareRowExclusiveLock",
    "ExclusiveLock",
    "AccessExclusiveLock",
];

impl LockMode {
    /// The modes that it conflicts with, as `pg_locks` names them.
    pub fn conflicts(self) -> &'static [&'static str] {
        match self {
            Self::ShareUpdateExclusive => &HELD[3..],
            Self::ShareRowExclusive => &HELD[2..],
            Self::Exclusive => &HELD[1..],
            Self::AccessExclusive => &HELD,
        }
    }
}

impl fmt::Display for LockMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ShareUpdateExclusive => "SHARE UPDATE EXCLUSIVE",
            Self::ShareRowExclusive => "SHARE ROW EXCLUSIVE",
            Self::Exclusive => "EXCLUSIVE",
            Self::AccessExclusive => "ACCESS EXCLUSIVE",
        })
    }
}
