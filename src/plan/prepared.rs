//! The two statements of a small write that repeats an earlier one.

use super::chooser::Chooser;
use super::context::TransactionOwner;
use super::delivery::{self, Delivery};
use super::dml::insert::target_alias;
use super::failure::Escalation;
use super::locked::LockedTable;
use super::logical::LogicalWrite;
use super::obstacles::Reason;
use super::rules::Deletes;
use super::{locks, modes, settings, tally};
use crate::request::bulk::Bulk;
use crate::request::load::Load;
use crate::sql::{Expr, PreparedInsert, PreparedOpen, Unnest};
use crate::syntax::name::{Ident, Literal};

pub(crate) struct PreparedStatements {
    /// Sets the session up and takes the locks.
    pub opening: String,
    /// Writes rows that come as one array for each column. Its one row says where they went, and
    /// whether the table may have changed.
    pub write: String,
    /// Why such a write takes DML.
    pub why: Reason,
}

/// Whether a load can be prepared, as far as that is known without its table.
pub(crate) fn suits(load: &Load, bulk: Bulk) -> bool {
    let needs_more_steps =
        load.is_recorded() || load.dry_run || load.target.reloads() || load.min_rows.is_some();
    let rules = modes::of(&load.mode).rules(&load.mode);
    bulk != Bulk::Always
        && !needs_more_steps
        && rules.can_share
        && rules.deletes == Deletes::Nothing
}

/// The statements for the next write like this one, if it can be one INSERT into the table as this
/// one found it.
pub(crate) fn after(write: &LogicalWrite<'_>, locked: &LockedTable) -> Option<PreparedStatements> {
    let table = &locked.table;
    let has_changed =
        write.creates() || write.adds_columns() || locked.first_added < table.tree.nodes.len();
    let is_plain_table = table.traits.root.is_none() && !write.is_distributed();
    let moves_sequence = table
        .columns
        .iter()
        .any(|column| column.traits.sequence.is_some() && write.stores(&column.name));
    let needs_staging = write.columns.raw.is_some() || !write.load.exclude.is_empty();
    if has_changed || !is_plain_table || moves_sequence || needs_staging {
        return None;
    }

    let rows = Expr::trusted(
        Unnest {
            columns: &write.columns.stored,
        }
        .to_string(),
    );
    let given = &write.load.target.name;
    let given: Vec<String> = given
        .schema
        .iter()
        .chain([&given.name])
        .map(Ident::to_string)
        .collect();
    let statement = PreparedInsert {
        statement: &modes::of(&write.load.mode).single_insert(write, &rows)?,
        returned: &tally::returned(table, &target_alias()),
        keys: &table.tree.list_values(),
        given: Literal(&given.join(".")),
        oid: table.tree.nodes[0].oid,
        table: Literal(&table.name.plainly()),
        events: locked.catalog.ledger.events,
        nested: table.tree.nodes.iter().any(|node| node.depth > 1),
    };
    let small = Delivery::Staged {
        rows: 1,
        because: delivery::small_input(),
    };
    let why = Chooser::new(write, &Escalation::default(), small).why_no_bulk();
    Some(PreparedStatements {
        opening: opening(write),
        write: statement.to_string(),
        why,
    })
}

fn opening(write: &LogicalWrite<'_>) -> String {
    // A lock that is not given soon is left to an ordinary write, which says who holds it.
    let mut settings = settings::of(TransactionOwner::Write, write.load.lock_timeout / 10);
    settings.extend([
        settings::idle_limit(write.load.lock_timeout),
        ("plan_cache_mode", Expr::literal("force_generic_plan")),
        ("pgwright.updated", Expr::literal("0")),
        ("pgwright.skipped", Expr::literal("0")),
    ]);
    let key = locks::key("table", &write.table().name.plainly());
    PreparedOpen {
        settings: &settings,
        key,
        class: locks::PARTITION_CLASS,
    }
    .to_string()
}
