//! The partitions that routing found missing: their bounds, their names and their DDL.

pub(crate) mod create;
pub(crate) mod grow;
pub(crate) mod names;
