//! The only module that knows tokio-postgres and its pool.
//!
//! The rest of the library sends statements through a [`Connection`], and reads their answers from
//! [`Row`]s.

mod backend;
mod connect;
mod connection;
mod errors;
mod keeper;
mod lease;
mod pipeline;
mod pool;
mod savepoint;
mod second;
mod watch;

pub(crate) use backend::{Backend, Running, patience, supported_version};
pub(crate) use connection::{Connection, Encoded, Row};
pub(crate) use lease::Lease;
pub(crate) use pool::{Listening, Pool};
pub(crate) use savepoint::CallersSavepoint;

/// The driver's types that the public API takes or hands out. The entry points only pass them on.
pub(crate) mod public {
    pub(crate) use deadpool_postgres::Pool;
    pub(crate) use tokio_postgres::{Client, Transaction};
}
