//! What a transaction that reaches the workers needs before its first statement there.

use crate::plan::context::TransactionOwner;
use crate::plan::settings::Settings;
use crate::plan::step::{Effect, Step};
use crate::request::load::Load;
use crate::sql::{Expr, Set, fixed};
use crate::table::{CatalogSnapshot, Distribution};

/// With a shard's number behind it, a longer name is cut, which Citus can do only over one
/// connection.
const LONGEST_NAME: usize = 50;
const CONNECTIONS: &str = "citus.multi_shard_modify_mode";

fn distribution(catalog: &CatalogSnapshot) -> Option<&Distribution> {
    catalog.table.as_ref()?.traits.distribution.as_ref()
}

/// Whether the write's rows go to other nodes.
pub(crate) fn spans_nodes(load: &Load, catalog: &CatalogSnapshot) -> bool {
    distribution(catalog).is_some() || (catalog.citus.is_some() && load.target.distributes())
}

/// Citus's own settings. Once they are made, each further SET LOCAL reaches the workers.
pub(crate) fn settings(
    load: &Load,
    owner: TransactionOwner,
    catalog: &CatalogSnapshot,
) -> Settings {
    let mut settings = Vec::new();
    // Once a transaction has used several connections to a worker, Citus refuses a new schema or
    // view, and DDL near a foreign key. What else a batch or a caller will do is not known.
    let needs_one_connection = owner != TransactionOwner::Write
        || !catalog.schema_exists
        || catalog.name.name.as_str().len() > LONGEST_NAME
        || load.target.columns.is_some()
        || distribution(catalog).is_some_and(|distribution| distribution.foreign_keys);
    if needs_one_connection {
        settings.push((CONNECTIONS, Expr::literal("sequential")));
    }
    // Our advisory locks order the writers. Citus's would also queue those of different partitions.
    let is_commutative =
        distribution(catalog).is_some_and(|table| table.column.is_some() && !table.replicated);
    let commutative = if is_commutative { "on" } else { "off" };
    settings.push((
        "citus.all_modifications_commutative",
        Expr::literal(commutative),
    ));
    settings.push(("citus.propagate_set_commands", Expr::literal("local")));
    settings
}

/// Of the settings as they were `before` a write, those that a batch gets back. It stays on one
/// connection to a worker, for the sake of its later writes.
pub(crate) fn between_writes(before: Settings) -> Settings {
    before
        .into_iter()
        .filter(|(name, _)| *name != CONNECTIONS)
        .collect()
}

pub(crate) fn await_recovery() -> Step {
    Step::new(
        "wait for writes that are in doubt",
        fixed!("citus/prepared.sql"),
        Effect::AwaitRecovery,
    )
}

/// Citus distributes no table over one connection to a worker once the transaction has used
/// several.
pub(crate) fn use_parallel_workers() -> Step {
    let set = Set {
        settings: &[(CONNECTIONS, Expr::literal("parallel"))],
    };
    Step::new("use several connections to a worker", set, Effect::Scratch)
}
