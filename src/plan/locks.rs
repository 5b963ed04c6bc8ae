//! The lock protocol. Every writer takes its locks in this order, and before it touches the table:
//!
//! 1. The table's name: shared if the write can only touch partitions that its rows name, else
//!    exclusive.
//! 2. The creators' lock, if a sharing write has to add partitions.
//! 3. The groups of rows that it replaces, if it locks no more than those.
//! 4. Its partitions, by oid: exclusive to replace one, shared to add to it.
//!
//! They are advisory locks, so they need no privilege, and a name can be locked before its table
//! exists. The keys are shared with every other version of pgwright, and can never change.
//!
//! A write that routes its rows on the client takes the second and the last as its rows come, and relies on a
//! retry after a deadlock.

use super::hazard::HazardKind;
use super::step::{Effect, Step};
use super::table_locks::TableLocks;
use crate::sql::{AdvisoryLock, Expr, LockMode, PartitionLocks};
use crate::syntax::name::{TableName, stable_hash};

/// The first half of a partition's key: "pgwr".
pub(crate) const PARTITION_CLASS: i32 = 0x7067_7772;
/// The same for the mark that a writer leaves while it waits at a commit gate.
pub(crate) const GATE_CLASS: i32 = PARTITION_CLASS + 1;
/// The same for a [group](super::bound::groups) of rows.
pub(crate) const GROUP_CLASS: i32 = PARTITION_CLASS + 2;

pub(crate) fn key(what: &str, name: &str) -> i64 {
    stable_hash(&format!("pgwright {what} {name}")).cast_signed()
}

/// An exclusive lock on the thing of this kind and name.
pub(crate) fn advisory(purpose: &str, what: &str, name: &str) -> Step {
    let key = key(what, name);
    Step::new(
        purpose,
        AdvisoryLock { key, shared: false },
        Effect::Lock(Some(key)),
    )
}

pub(crate) fn exclusive(table: &TableName) -> Step {
    let name = table.plainly();
    let hazard = format!("other pgwright writes to {name} wait until this one commits");
    advisory("keep other writers of the table out", "table", &name)
        .hazard(HazardKind::BlocksWriters, hazard)
}

pub(super) fn shared(table: &TableName) -> Step {
    let key = key("table", &table.plainly());
    Step::new(
        "share the table with writers that cannot conflict",
        AdvisoryLock { key, shared: true },
        Effect::Lock(Some(key)),
    )
}

pub(super) fn creators(table: &TableName) -> Step {
    advisory(
        "wait for other writers that add partitions",
        "partitions",
        &table.plainly(),
    )
}

/// `leaves` is an array of oids in rising order.
pub(super) fn partitions(leaves: &Expr, shared: bool) -> Step {
    let lock = PartitionLocks {
        class: PARTITION_CLASS,
        leaves,
        shared,
    };
    Step::new("lock the partitions to write", lock, Effect::Lock(None))
}

/// Takes Postgres's own locks, in tries that are too short to stall the tables' queries.
pub(crate) fn in_tries(purpose: &str, locks: TableLocks) -> Step {
    Step::new(purpose, locks.sql(true), Effect::LockInTries(locks))
}

/// Goes before these `locks` if autovacuum may be in their way. It gives up a table only for a
/// session that has stood in its lock queue for a while, and behind this lock no query has to wait.
pub(crate) fn reserve(locks: &TableLocks) -> Step {
    let purpose = "keep DDL and maintenance from the tables to lock";
    in_tries(purpose, locks.in_mode(LockMode::ShareUpdateExclusive))
}

/// A query lists a table's partitions before it takes its snapshot, so without the gate one that is
/// planned during the commit would see the old partitions' changes and miss the new ones.
pub(crate) fn gate(tables: Vec<TableName>) -> Step {
    let purpose = "wait for open readers, so that none sees half of the write";
    let hazard = "the commit waits for open readers and holds up new ones for an instant, so that \
                  none sees half of the write";
    let locks = TableLocks::new(tables, LockMode::AccessExclusive);
    in_tries(purpose, locks).hazard(HazardKind::BlocksReaders, hazard)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_are_those_of_the_first_release() {
        assert_eq!(key("table", "public.t"), 8_844_991_116_430_973_908);
        assert_eq!(key("partitions", "public.t"), -3_684_507_648_104_440_293);
        assert_eq!(
            (PARTITION_CLASS, GATE_CLASS, GROUP_CLASS),
            (1_885_828_978, 1_885_828_979, 1_885_828_980)
        );
    }
}
