//! The integration tests, as one binary so that they link once and share one server.

mod harness;
mod local;
