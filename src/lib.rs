//! Lands rows in partitioned Postgres tables.

mod batch;
mod catalog;
mod connect;
mod describe;
mod error;
mod execute;
mod layout;
mod ledger;
mod load;
#[cfg(feature = "local")]
mod local;
mod memo;
mod mode;
mod name;
mod plan;
mod predicate;
mod report;
mod scan;
mod schema;
mod source;
mod sql;
mod table;
mod target;
mod triggers;
mod types;
mod variables;
mod writer;

pub use batch::Batch;
pub use describe::{DescribedColumn, DescribedPartition, Description};
pub use error::{Error, ErrorKind, Result};
pub use ledger::ledger_sql;
pub use load::{Load, Strategy};
#[cfg(feature = "local")]
pub use local::LocalServer;
pub use mode::{
    Action, Clause, CustomMode, Mode, ModeContext, NullKeys, OnDuplicate, PRIMARY_KEY, Statement,
};
pub use plan::{Hazard, HazardKind, Plan, ServerVersion, Step};
pub use predicate::{Col, Predicate, col};
pub use report::{Report, RowCounts, Status, WrittenPartition};
pub use schema::Schema;
#[doc(hidden)]
pub use source::plumbing as __private;
#[cfg(feature = "files")]
pub use source::{DateOrder, Files, Format};
pub use source::{Record, Source};
pub use target::Target;
pub use triggers::{Claim, Event, Listener, Subscriber};
pub use variables::Variables;
pub use writer::Writer;
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema};
pub use {deadpool_postgres, postgres_types, tokio_postgres};

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/modes.md")]
struct Readme;

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = concat!(include_str!("../docs/library.md"), include_str!("../docs/plans.md"))]
struct Manual;

/// Compiles the example of the page on Arrow.
#[cfg(all(doctest, feature = "arrow"))]
#[doc = include_str!("../docs/arrow.md")]
struct ArrowManual;
