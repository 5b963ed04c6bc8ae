//! The writes that a table, or a transaction, cannot safely take.

use super::intent::{Goal, Host, Intent};
use crate::error::{Error, ErrorKind, Result};
use crate::request::load::Load;
use crate::request::mode::Kind;
use crate::syntax::name::listed;
use crate::table::{CatalogSnapshot, InboundForeignKey, PartitionStrategy, Table};

/// What needs no look at the source.
pub(crate) fn check_target(load: &Load, goal: Goal, lookup: &CatalogSnapshot) -> Result<()> {
    let name = lookup.name.plainly();
    let fault = match lookup.table.as_ref().map(|table| table.traits.kind) {
        None if goal == Goal::Partitions => {
            format!("{name} does not exist. Create it first, with ensure_table")
        }
        None if load.target.no_create => {
            format!("{name} does not exist, and --no-create forbids creating it")
        }
        None | Some('r' | 'p') => return super::citus::rules::check_target(load, lookup),
        Some('v') => {
            format!("{name} is a view, and a view is never a target. Write to the table behind it")
        }
        Some('m') => {
            format!("{name} is a materialized view, which only REFRESH fills. Write to a table")
        }
        Some('f') => {
            format!(
                "{name} is a foreign table, which cannot share our transaction. Write on its own server"
            )
        }
        Some(_) => format!("{name} is not a table. Choose another name"),
    };
    Err(Error::unsupported(fault))
}

pub(super) fn check(intent: &Intent<'_>, lookup: &CatalogSnapshot) -> Result<()> {
    let (mode, table) = (&intent.load.mode, intent.table());
    if let Some(old) = &lookup.table {
        check_dependents(intent, old)?;
    }
    if intent.context.goal == Goal::Partitions {
        require_partition_columns(intent)?;
    }
    if matches!(mode.kind, Kind::RecreatePartition) && intent.key.target.is_empty() {
        let name = table.name.plainly();
        if table
            .tree
            .keys
            .iter()
            .all(|key| key.strategy == PartitionStrategy::Hash)
        {
            let why = if table.tree.is_partitioned() {
                "is partitioned only by hash"
            } else {
                "has no partitions"
            };
            return Err(Error::invalid_options(format!(
                "{name} {why}, so recreate-partition needs --key: the columns whose values mark a group to replace"
            )));
        }
        let absent = table
            .partition_columns()
            .into_iter()
            .find(|column| !intent.stores(&column.name));
        if let Some(column) = absent.filter(|column| column.fills_itself()) {
            return Err(Error::invalid_options(format!(
                "recreate-partition needs the partition column {} in the input, or --key",
                column.name
            )));
        }
    }
    let reads_table =
        !(matches!(mode.kind, Kind::Append) || intent.on_conflict()) || intent.reloads();
    if intent.context.host == (Host::Caller { fixed: true }) && reads_table {
        return Err(Error::invalid_options(format!(
            "this {} cannot run under REPEATABLE READ or SERIALIZABLE: the transaction's snapshot may predate \
             another writer's commit, and rows would be doubled or missed. Use READ COMMITTED",
            mode.name()
        )));
    }
    Ok(())
}

/// A reload never reaches into another table, and never drops a view.
pub(super) fn check_dependents(intent: &Intent<'_>, table: &Table) -> Result<()> {
    let (name, mode) = (table.name.plainly(), &intent.load.mode);
    let drops = intent.reloads() && intent.load.target.recreate;
    let whole =
        intent.reloads() || (matches!(mode.kind, Kind::Overwrite) && intent.scope.is_none());
    let in_the_way = |key: &&InboundForeignKey| {
        if key.own {
            key.cascades && !whole
        } else {
            drops || !key.deferred
        }
    };
    let mut referrers: Vec<&str> = table
        .traits
        .referrers
        .iter()
        .filter(in_the_way)
        .map(|key| &*key.table)
        .collect();
    referrers.dedup();
    if (intent.reloads() || mode.replaces()) && !referrers.is_empty() {
        return Err(Error::unsupported(format!(
            "a foreign key of {} refers to {name}, so deleting its rows to reload them would fail or cascade. Use \
             --mode sync without a pre-load flag, which deletes only the rows that are gone",
            listed(referrers)
        )));
    }
    if drops && !table.traits.views.is_empty() {
        return Err(Error::unsupported(format!(
            "--recreate-table would drop the views that depend on {name}: {}. Drop them first, or use --truncate-table",
            listed(&table.traits.views)
        )));
    }
    match table.traits.root.as_ref().filter(|_| drops) {
        Some(root) => Err(Error::unsupported(format!(
            "{name} is a partition of {}, and --recreate-table would take it out. Use --truncate-table",
            root.plainly()
        ))),
        None => Ok(()),
    }
}

/// Making partitions lets the source lack columns, but without one of these it would make NULL's partition.
fn require_partition_columns(intent: &Intent<'_>) -> Result<()> {
    let table = intent.table();
    let Some(lacking) = table.columns.iter().find(|column| {
        table.tree.keys.iter().any(|key| key.reads(column))
            && !intent.stores(&column.name)
            && !column.fills_itself()
    }) else {
        return Ok(());
    };
    let message = format!(
        "{} is partitioned by {}, which the input lacks. Add that column",
        table.name.plainly(),
        lacking.name
    );
    Err(Error::new(ErrorKind::SchemaMismatch, message))
}
