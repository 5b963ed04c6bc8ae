//! A connection that sqlx owns.
//!
//! sqlx runs one request at a time, and some must not be dropped half way. So a write puts its
//! requests in a [`queue`], and [`serve`] runs each to its end.

mod copy;
pub(super) mod errors;
pub(crate) mod queue;
pub(crate) mod serve;
pub(super) mod values;
