//! The bulk methods, which get rows into a partition without the mode's statements.
//!
//! Index upkeep is most of the cost of an insert. So attach and swap fill a bare *load table*, and
//! index it once. A large input from the client is *streamed*: routed as it is read, and copied
//! straight to where it belongs. Any other input is staged first, and its rows are moved to their
//! load tables on the server.

pub(crate) mod attach;
pub(crate) mod comparison;
pub(crate) mod copy;
pub(crate) mod jobs;
pub(crate) mod limits;
pub(crate) mod load_table;
pub(crate) mod numbers;
pub(crate) mod observers;
pub(crate) mod recheck;
pub(crate) mod rewrite;
pub(crate) mod swap;
pub(crate) mod swappable;
