//! Lands rows in partitioned Postgres tables.

mod error;
mod layout;
mod load;
#[cfg(feature = "local")]
mod local;
mod mode;
mod name;
mod predicate;
mod report;
mod scan;
mod source;
mod target;
mod types;

pub use error::{Error, ErrorKind, Result};
pub use load::Load;
#[cfg(feature = "local")]
pub use local::LocalServer;
pub use mode::{
    Action, Clause, CustomMode, Mode, ModeContext, NullKeys, OnDuplicate, PRIMARY_KEY, Statement,
};
pub use predicate::{Col, Predicate, col};
pub use report::{Report, RowCounts, Status, WrittenPartition};
#[cfg(feature = "files")]
pub use source::Files;
#[doc(hidden)]
pub use source::plumbing as __private;
pub use source::{Record, Source};
pub use target::Target;
pub use {deadpool_postgres, postgres_types, tokio_postgres};
