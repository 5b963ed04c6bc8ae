//! What `service.rs` and `service_sqlx.rs` share, which is all but the connection.

pub mod loads;
pub mod model;
pub mod refusal;

pub const SCHEMA: &str = include_str!("schema.sql");
