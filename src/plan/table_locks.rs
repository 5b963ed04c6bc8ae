//! Postgres's own locks on several tables, which a write takes all together or not at all.

use std::time::Duration;

use crate::sql::{Do, Expr, LockMode, LockTables, QueueForLocks, WantedLock};
use crate::syntax::name::{Literal, TableName};

/// Locks on some tables, and not on their partitions.
#[derive(Clone, Debug)]
pub(crate) struct TableLocks {
    /// Their [partners](super::partners), which come first.
    pub partners: Vec<TableName>,
    partner_mode: LockMode,
    /// They are locked in this order.
    pub tables: Vec<TableName>,
    pub mode: LockMode,
}

impl TableLocks {
    pub fn new(tables: Vec<TableName>, mode: LockMode) -> Self {
        Self {
            partners: Vec::new(),
            partner_mode: mode,
            tables,
            mode,
        }
    }

    /// Locks on the partners alone.
    pub fn of_partners(partners: &[TableName], mode: LockMode) -> Self {
        Self::new(Vec::new(), mode).with_partners(partners, mode)
    }

    pub fn with_partners(self, partners: &[TableName], partner_mode: LockMode) -> Self {
        Self {
            partners: partners.to_vec(),
            partner_mode,
            ..self
        }
    }

    pub fn is_gate(&self) -> bool {
        self.mode == LockMode::AccessExclusive
    }

    fn by_mode(&self) -> impl Iterator<Item = (&[TableName], LockMode)> {
        let groups = [
            (&self.partners[..], self.partner_mode),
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
