//! Decides what a write runs. Nothing here touches a server.
//!
//! A write is a list of phases. Each is a pure function from what is known so far to the next steps,
//! and the results of those steps are what the next phase knows. A write runs every step, a plan
//! only the harmless ones, and [`Load::compile`](crate::Load::compile) none.

mod apply;
pub(crate) mod aside;
mod checks;
pub(crate) mod citus;
mod classify;
mod compile;
mod draft;
pub(crate) mod ensure;
pub(crate) mod fast;
mod finish;
mod fit;
mod intent;
mod key;
mod listing;
pub(crate) mod locks;
mod merge;
mod offer;
mod partitions;
mod prune;
pub(crate) mod quick;
pub(crate) mod record;
mod refusals;
mod replace;
pub(crate) mod script;
pub(crate) mod settings;
mod staging;
mod step;
mod stored;
pub(crate) mod straight;
mod survey;
mod swap;
pub(crate) mod tally;

pub(crate) use checks::parses;
pub use compile::ServerVersion;
pub(crate) use draft::{Caution, Done, Draft, Route};
pub(crate) use intent::{Context, Goal, Host, Intent};
pub use listing::Plan;
pub(crate) use offer::Offer;
pub(crate) use refusals::check_target;
pub(crate) use staging::Staging;
pub(crate) use step::{Counted, Effect, Fact, Refusal};
pub use step::{Hazard, HazardKind, Step};

use crate::error::Result;

pub(crate) type Phase = fn(&mut Draft<'_>) -> Result<Vec<Step>>;

const CHECK: &[Phase] = &[checks::input, checks::deduplicate];
const TABLE: &[Phase] = &[locks::table, ensure::clear, ensure::create];
const ASIDE: &[Phase] = &[aside::look, swap::candidates, swap::wholly_replaced];
const PARTITIONS: &[Phase] = &[
    checks::inside_as_merged,
    classify::classify,
    survey::first,
    locks::creators,
    survey::again,
    partitions::plan,
    locks::partitions,
    aside::fill,
    partitions::create,
];
const ROWS: &[Phase] = &[
    finish::measure_scope,
    apply::mode,
    swap::prepare,
    aside::attach,
    finish::judge,
    record::subscribers,
    record::record,
    finish::constraints,
    finish::sequences,
    swap::gate,
    swap::exchange,
];
const END: &[Phase] = &[staging::tidy, finish::gate];

/// The same phases for rows that are sorted into side tables as they are read: those before that, and those after.
pub(crate) fn sorted_attempt() -> [Vec<Phase>; 2] {
    [
        [TABLE, ASIDE, &[straight::clear]].concat(),
        [
            CHECK,
            &[aside::check, straight::check],
            PARTITIONS,
            ROWS,
            END,
        ]
        .concat(),
    ]
}

impl Intent<'_> {
    /// The phases that need only the staged rows.
    pub(crate) fn checks(&self) -> &'static [Phase] {
        match self.context.goal.writes() {
            true if self.is_distributed() => citus::CHECK,
            true => CHECK,
            false => &[],
        }
    }

    /// The phases from the first lock on. They can be undone and run again on the same staged rows.
    pub(crate) fn attempt(&self) -> Vec<Phase> {
        match self.context.goal {
            goal if self.is_distributed() => citus::attempt(goal),
            Goal::Table => [TABLE, &[record::subscribers, record::record], END].concat(),
            Goal::Partitions => [TABLE, PARTITIONS, END].concat(),
            Goal::Rows | Goal::Plan | Goal::Script => {
                [TABLE, ASIDE, PARTITIONS, ROWS, END].concat()
            }
        }
    }
}
