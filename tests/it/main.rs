//! The integration tests, as one binary so that they link once and share one server.

mod cli;
#[cfg(feature = "files")]
mod csv;
mod harness;
mod local;
mod model;
#[cfg(feature = "files")]
mod modes;
#[cfg(feature = "files")]
mod partitions;
mod rows;
#[cfg(feature = "files")]
mod tables;
