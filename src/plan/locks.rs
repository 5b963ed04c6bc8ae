//! The lock protocol. Every writer takes its locks in this order, and before it touches the table:
//!
//! 1. The table's name: shared if the write can only touch partitions that its rows name, else exclusive.
//! 2. The creators' lock, if a sharing write has to add partitions.
//! 3. Its partitions, by oid: exclusive to replace one, shared to add to it.
//!
//! They are advisory locks, so they need no privilege, and a name can be locked before its table exists.
//! The keys are shared with every other version of pgwright, and can never change.
//!
//! A write that copies straight into partitions takes the last two as its rows come, and relies on a retry after a deadlock.

use super::draft::Draft;
use super::intent::{Goal, Host};
use super::step::{Effect, Fact, HazardKind, Step};
use crate::error::{Error, Result, Retry};
use crate::request::mode::Kind;
use crate::sql::{AdvisoryLock, LockTables, PartitionLocks, ReadTable};
use crate::syntax::name::{TableName, stable_hash};

/// The first half of a partition's key: "pgwr".
pub(crate) const PARTITION_CLASS: i32 = 0x7067_7772;
/// The same for the mark that a writer leaves while it waits at a commit gate.
pub(crate) const GATE_CLASS: i32 = PARTITION_CLASS + 1;

pub(crate) fn key(what: &str, name: &str) -> i64 {
    stable_hash(&format!("pgwright {what} {name}")).cast_signed()
}

pub(crate) fn advisory(purpose: &str, what: &str, name: &str, shared: bool) -> Step {
    let key = key(what, name);
    Step::new(
        purpose,
        AdvisoryLock { key, shared },
        Effect::Lock(Some(key)),
    )
}

pub(crate) fn exclusive(table: &TableName) -> Step {
    advisory(
        "keep other writers of the table out",
        "table",
        &table.plainly(),
        false,
    )
    .hazard(
        HazardKind::BlocksWriters,
        format!(
            "other pgwright writes to {} wait until this one commits",
            table.plainly()
        ),
    )
}

fn reread() -> Step {
    Step::new(
        "read the catalog again",
        ReadTable,
        Effect::Review(Fact::Table),
    )
}

/// Whether the write lets other writers of the table run beside it.
fn shares(draft: &Draft<'_>) -> bool {
    let (intent, table) = (draft.intent, &draft.table);
    let alone = draft.caution.alone || draft.locked_early || draft.is_script();
    let alters =
        intent.fit.creates || draft.adds_columns() || intent.reloads() || super::swap::asked(draft);
    let confined = match intent.load.mode.kind {
        _ if !intent.context.goal.writes() => true,
        Kind::Append => true,
        Kind::RecreatePartition => {
            table.tree.is_partitioned() && super::replace::stays_in_arrivals(draft)
        }
        _ => intent.on_conflict(),
    };
    confined && !alone && !alters
}

pub(super) fn table(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let name = draft
        .lookup
        .table
        .as_ref()
        .map_or(&draft.lookup.name, |table| table.lock_name());
    let mut steps = Vec::new();
    if shares(draft) {
        steps.push(advisory(
            "share the table with writers that cannot conflict",
            "table",
            &name.plainly(),
            true,
        ));
    } else if !draft.locked_early {
        steps.push(exclusive(name));
    }
    if draft.caution.lock_table
        && draft.lookup.table.is_some()
        && draft.intent.load.mode.matches_rows()
    {
        let lock = LockTables {
            tables: std::slice::from_ref(&draft.lookup.name),
            only: false,
            readers: false,
        };
        steps.push(Step::new(
            "keep every other writer out",
            lock,
            Effect::LockTable { readers: false },
        ));
    }
    steps.extend((!steps.is_empty()).then(reread));
    Ok(steps)
}

pub(super) fn creators(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let nodes = &draft.table.tree.nodes;
    let missing = draft
        .found
        .routes
        .iter()
        .flatten()
        .flat_map(|route| &route.stops)
        .any(|stop| nodes[*stop].key.is_some());
    let Some(lock) = (if missing { for_creating(draft)? } else { None }) else {
        return Ok(Vec::new());
    };
    draft.found.rerouting = true;
    Ok(vec![lock, reread()])
}

/// The creators' lock, unless the write has the table to itself.
pub(crate) fn for_creating(draft: &Draft<'_>) -> Result<Option<Step>> {
    if !shares(draft) {
        return Ok(None);
    }
    let name = draft.table.lock_name().plainly();
    // A sharing writer may come to wait for our rows while our gate waits for it. A write that owns its
    // transaction then starts over; one that does not must keep such writers out from the start.
    if draft.intent.context.host != Host::Own {
        return Err(Error::conflict(
            Retry::Alone,
            format!("{name} needs a new partition. Try again"),
        ));
    }
    Ok(Some(advisory(
        "wait for other writers that add partitions",
        "partitions",
        &name,
        false,
    )))
}

pub(super) fn partitions(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let stops = draft
        .found
        .arrivals
        .iter()
        .flatten()
        .flat_map(|route| &route.stops);
    Ok(on_leaves(draft, stops.copied()).into_iter().collect())
}

pub(super) fn on_leaves(draft: &Draft<'_>, leaves: impl Iterator<Item = usize>) -> Option<Step> {
    let (tree, kind) = (&draft.table.tree, &draft.intent.load.mode.kind);
    let mut leaves: Vec<u32> = leaves
        .filter(|leaf| !draft.is_new(*leaf))
        .map(|leaf| tree.nodes[leaf].oid)
        .collect();
    leaves.sort_unstable();
    leaves.dedup();
    let among_partitions = tree.is_partitioned() || draft.table.traits.root.is_some();
    if leaves.is_empty()
        || !among_partitions
        || !shares(draft)
        || draft.intent.context.goal == Goal::Partitions
    {
        return None;
    }
    let shared = !matches!(kind, Kind::RecreatePartition);
    let lock = PartitionLocks {
        class: PARTITION_CLASS,
        leaves: &leaves,
        shared,
    };
    Some(Step::new(
        "lock the partitions to write",
        lock,
        Effect::Lock(None),
    ))
}

/// A query lists a table's partitions before it takes its snapshot, so without the gate one that is
/// planned during the commit would see the old partitions' changes and miss the new ones.
pub(crate) fn gate(tables: Vec<TableName>) -> Step {
    let lock = LockTables {
        tables: &tables,
        only: true,
        readers: true,
    }
    .to_string();
    Step::new("wait for open readers, so that none sees half of the write", lock, Effect::Gate(tables))
        .hazard(
            HazardKind::BlocksReaders,
            "the commit waits for open readers and holds up new ones for an instant, so that none sees half of the write",
        )
}
