//! Postgres's own locks on several tables, which a write takes all together or not at all.

use std::time::Duration;

use crate::sql::{Do, Expr, LockMode, LockTables, QueueForLocks, WantedLock};
use crate::syntax::name::{Literal, TableName};
use crate::table::Table;

/// Locks on some tables.
#[derive(Clone, Debug)]
pub(crate) struct TableLocks {
    /// Their [partners](super::partners), which come first.
    pub partners: Vec<TableName>,
    partner_mode: LockMode,
    /// They are locked in this order.
    pub tables: Vec<TableName>,
    /// The oids of the partitions, if they are locked through their table.
    partitions: Option<Vec<u32>>,
    pub mode: LockMode,
}

impl TableLocks {
    pub fn new(tables: Vec<TableName>, mode: LockMode) -> Self {
        Self {
            partners: Vec::new(),
            partner_mode: mode,
            tables,
            partitions: None,
            mode,
        }
    }

    /// Locks on a table and all its partitions, for which a role needs rights only on the table.
    pub fn of_tree(table: &Table, mode: LockMode) -> Self {
        Self {
            partitions: Some(table.tree.oids().into_iter().skip(1).collect()),
            ..Self::new(vec![table.name.clone()], mode)
        }
    }

    /// The same tables and partners, all in this mode.
    pub fn in_mode(&self, mode: LockMode) -> Self {
        Self {
            mode,
            partner_mode: mode,
            ..self.clone()
        }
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
    fn each(&self) -> impl Iterator<Item = (&TableName, LockMode)> {
        self.by_mode()
            .flat_map(|(tables, mode)| tables.iter().map(move |table| (table, mode)))
    }

    /// The same for a template.
    fn named(&self) -> Vec<WantedLock> {
        let wanted = |(table, mode): (&TableName, LockMode)| WantedLock {
            table: Expr::literal(&table.to_string()),
            mode,
        };
        self.each().map(wanted).collect()
    }

    /// Every lock, with those on partitions at the end.
    pub fn wanted(&self) -> Vec<WantedLock> {
        let partitions = self.partitions.iter().flatten().map(|oid| WantedLock {
            table: Expr::literal(&oid.to_string()),
            mode: self.mode,
        });
        self.named().into_iter().chain(partitions).collect()
    }

    /// The tables at these rising positions among the [wanted](Self::wanted) locks. A partition
    /// counts as its table.
    pub fn at(&self, places: &[i32]) -> Vec<TableName> {
        let named: Vec<&TableName> = self.each().map(|(table, _)| table).collect();
        let table_at = |place: &i32| named.get(*place as usize).or(named.last()).copied();
        let mut tables: Vec<TableName> = places.iter().filter_map(table_at).cloned().collect();
        tables.dedup();
        tables
    }

    /// The SQL that takes them. Unless it `waits`, it fails where it would have to.
    pub fn sql(&self, waits: bool) -> String {
        let lock = |(tables, mode)| {
            let lock = LockTables {
                tables,
                only: self.partitions.is_none(),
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
            locks: &self.named(),
            only: self.partitions.is_none(),
            milliseconds: length.as_millis(),
        };
        let body = Literal(&body.to_string());
        Do { body }.to_string()
    }
}
