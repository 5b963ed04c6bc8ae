//! Job files: several writes and views that commit together, on demand or when a table is written.
//!
//! `parse` reads a [`Job`], whose writes are [`WriteOptions`]. `prepared` fills in their templates,
//! and `parts` runs them in a batch. [`JobRun`] does that once or for each value of a backfill, and
//! [`Watcher`] for each event.

mod cycles;
mod expiry;
mod file;
mod handler;
mod hooks;
mod notice;
mod options;
mod parse;
mod parts;
mod prepared;
mod report;
mod run;
mod running;
mod stale;
mod tries;
mod upstreams;
mod watch;

pub use file::Job;
pub use notice::WatchNotice;
pub use options::{WriteOptions, parse_duration};
pub use report::JobReport;
pub use run::JobRun;
pub use running::RunningJob;
pub use watch::Watcher;
