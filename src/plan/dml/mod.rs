//! The statements that write staged rows. The [modes](super::modes) are put together from them.

mod addresses;
mod chain;
pub(crate) mod classify;
pub(crate) mod clauses;
pub(crate) mod counter;
mod cover;
pub(crate) mod following;
pub(crate) mod insert;
pub(crate) mod look_up;
mod lost_updates;
pub(crate) mod matchable;
pub(crate) mod merge;
pub(crate) mod merge_form;
mod new_keys;
pub(crate) mod on_conflict;
pub(crate) mod operands;
pub(crate) mod prune;
pub(crate) mod replace;
pub(crate) mod slice;
pub(crate) mod upsert_by_join;
