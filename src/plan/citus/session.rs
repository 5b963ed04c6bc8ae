//! What a transaction that reaches the workers needs before its first statement there.

use crate::error::Result;
use crate::plan::draft::Draft;
use crate::plan::intent::Host;
use crate::plan::settings::Settings;
use crate::plan::step::{Effect, Step};
use crate::request::load::Load;
use crate::sql::{Expr, Set, fixed};
use crate::table::{CatalogSnapshot, Distribution};

/// With a shard's number behind it, a longer name is cut, which Citus can do only over one connection.
const LONGEST_NAME: usize = 50;
const CONNECTIONS: &str = "citus.multi_shard_modify_mode";

fn distribution(lookup: &CatalogSnapshot) -> Option<&Distribution> {
    lookup.table.as_ref()?.traits.distribution.as_ref()
}

/// Whether the write's rows go to other nodes.
pub(crate) fn spans_nodes(load: &Load, lookup: &CatalogSnapshot) -> bool {
    distribution(lookup).is_some() || (lookup.citus.is_some() && load.target.distributes())
}

/// Citus's own settings. Once they are made, each further SET LOCAL reaches the workers.
pub(crate) fn settings(load: &Load, host: Host, lookup: &CatalogSnapshot) -> Settings {
    // Once a transaction has used several connections to a worker, Citus refuses a new schema or view, and DDL
    // near a foreign key. What else a batch or a caller will do is not known.
    let sequential = host != Host::Own
        || !lookup.schema_exists
        || lookup.name.name.as_str().len() > LONGEST_NAME
        || load.target.columns.is_some()
        || distribution(lookup).is_some_and(|distribution| distribution.foreign_keys);
    // Our advisory locks order the writers. Citus's would also queue those of different partitions.
    let commutative =
        distribution(lookup).is_some_and(|table| table.column.is_some() && !table.replicated);
    let settings = [
        sequential.then_some((CONNECTIONS, "sequential")),
        Some((
            "citus.all_modifications_commutative",
            if commutative { "on" } else { "off" },
        )),
        Some(("citus.propagate_set_commands", "local")),
    ];
    settings
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, Expr::literal(value)))
        .collect()
}

/// Of the settings as they were `before` a write, those that a batch gets back. It stays on one connection to a worker,
/// for the sake of its later writes.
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

/// Citus distributes no table over one connection to a worker once the transaction has used several.
pub(super) fn second_try(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let set = Set {
        settings: &[(CONNECTIONS, Expr::literal("parallel"))],
    };
    Ok(draft
        .caution
        .parallel
        .then(|| Step::new("use several connections to a worker", set, Effect::Scratch))
        .into_iter()
        .collect())
}
