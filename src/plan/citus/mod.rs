//! The steps that differ on a table that Citus manages. [`Topology`](super::topology::Topology) and
//! the modes put them into a write.
//!
//! The rows are staged and checked in a temporary table on the coordinator, as on plain Postgres. A
//! mode that joins them with the table first ships them to one that is co-located with it, so that
//! the join runs on the workers.

pub(crate) mod classify;
pub(crate) mod merge;
pub(crate) mod replace;
pub(crate) mod rules;
pub(crate) mod session;
pub(crate) mod ship;
