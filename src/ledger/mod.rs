//! The ledger: schema `pgwright`, where runs are recorded. Plain writes need none of it.

mod history;
mod migrate;

pub use migrate::ledger_sql;
