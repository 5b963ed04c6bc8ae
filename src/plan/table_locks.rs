//! Postgres's own locks on several tables, which a write takes all together or not at all.

use std::time::Duration;

use crate::sql::{Do, Expr, LockMode, LockTables, QueueForLocks, WantedLock};
use crate::syntax::name::{Literal, TableName};

/// The mode in which ATTACH locks a table that shares a foreign key with the partition.
pub(crate) const PARTNER_MODE: LockMode = LockMode::ShareRowExclusive;

/// Locks on some tables, and not on their partitions.
#[derive(Clone, Debug)]
pub(crate) struct TableLocks {
    /// Their [partners](super::partners), which come first.
    pub partners: Vec<TableName>,
    /// They are locked in this order.
    pub tables: Vec<TableName>,
    pub mode: LockMode,
}

impl TableLocks {
    pub fn new(tables: Vec<TableName>, mode: LockMode) -> Self {
        Self {
            partners: Vec::new(),
            tables,
            mode,
        }
    }

    pub fn with_partners(self, partners: &[TableName]) -> Self {
        Self {
            partners: partners.to_vec(),
            ..self
        }
    }

    pub fn is_gate(&self) -> bool {
        self.mode == LockMode::AccessExclusive
    }

    fn by_mode(&self) -> impl Iterator<Item = (&[TableName], LockMode)> {
        let groups = [
            (&self.partners[..], PARTNER_MODE),
            (&self.tables[..], self.mode),
        ];
        groups.into_iter().filter(|(tables, _)| !tables.is_empty())
    }

    /// Each table with its mode, in order.
    pub fn each(&self) -> impl Iterator<Item = (&TableName, LockMode)> {
        self.by_mode()
            .flat_map(|(tables, mode)| tables.iter().map(move |table| (table, mode)))
    }

    /// The same for a template.
    pub fn wanted(&self) -> Vec<WantedLock> {
        let wanted = |(table, mode): (&TableName, LockMode)| WantedLock {
            table: Expr::literal(&table.to_string()),
            mode,
        };
        self.each().map(wanted).collect()
    }

    /// The SQL that takes them. Unless it `waits`, it fails where it would have to.
    pub fn sql(&self, waits: bool) -> String {
        let lock = |(tables, mode)| {
            let lock = LockTables {
                tables,
                only: true,
                mode,
                waits,
            };
            lock.to_string()
        };
        self.by_mode().map(lock).collect::<Vec<_>>().join(";\n")
    }

    /// The SQL that waits for them, for this `length` of time in all.
    pub fn sql_within(&self, length: Duration) -> String {
        let body = QueueForLocks {
            locks: &self.wanted(),
            milliseconds: length.as_millis(),
        };
        let body = Literal(&body.to_string());
        Do { body }.to_string()
    }
}
