//! The integration tests, as one binary so that they link once and share one server.

mod cli;
mod harness;
mod local;
#[cfg(feature = "files")]
mod modes;
#[cfg(feature = "files")]
mod partitions;
#[cfg(feature = "files")]
mod tables;
