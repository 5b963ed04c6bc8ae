//! The only module that knows tokio-postgres and its pool.

pub(crate) mod connect;
