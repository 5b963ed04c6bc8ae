//! Lands rows in partitioned Postgres tables.

mod error;
mod source;
mod types;

pub use error::{Error, ErrorKind, Result};
pub use source::Source;
pub use {deadpool_postgres, postgres_types, tokio_postgres};
