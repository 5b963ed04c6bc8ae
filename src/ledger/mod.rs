//! The ledger: schema `pgwright`, where runs are recorded. Plain writes need none of it.

mod filter;
mod history;
mod migrate;

pub use filter::RunFilter;
pub use migrate::ledger_sql;
