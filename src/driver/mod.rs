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
mod opening;
mod pool;
mod second;
mod statements;
mod watch;

pub(crate) use backend::{Backend, Running, patience, supported_version};
pub(crate) use connection::{Connection, ConnectionId, Encoded, Params, Row};
pub(crate) use lease::Lease;
pub(crate) use pool::{Listening, Pool};
pub(crate) use statements::Statements;

/// The driver's types that the public API takes or hands out. The entry points only pass them on.
pub(crate) mod public {
    pub(crate) use deadpool_postgres::Pool;
    pub(crate) use tokio_postgres::{Client, Transaction};
}

impl<'a> From<&'a public::Transaction<'_>> for Connection<'a> {
    fn from(transaction: &'a public::Transaction<'_>) -> Self {
        Self::of(transaction.client())
    }
}
