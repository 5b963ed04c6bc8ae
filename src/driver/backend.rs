//! The server process behind a connection, and how another connection finds it.

use std::time::{Duration, SystemTime};

use postgres_types::{ToSql, Type};

use crate::error::{Error, Result};

/// The server ends a transaction of ours that keeps others out of a table once its client has said
/// nothing for this long.
pub(super) const SHORTEST_PATIENCE: Duration = Duration::from_secs(10);

/// How long any other transaction may hear nothing from its client, and how long a pooled
/// connection is waited for. A write holds others up no longer than it would wait for them.
pub(crate) fn patience(lock_timeout: Duration) -> Duration {
    let longest_setting = Duration::from_millis(i32::MAX as u64);
    lock_timeout.clamp(SHORTEST_PATIENCE, longest_setting)
}

/// A server process.
#[derive(Clone)]
pub(crate) struct Backend {
    /// As `server_version_num` gives it.
    pub version: i32,
    /// Changes when the server restarts.
    pub restart_mark: String,
    pub pid: i32,
    /// A time on the server at which the process was running.
    pub(super) seen_at: SystemTime,
}

/// A transaction that has begun.
#[derive(Clone)]
pub(crate) struct Running {
    pub backend: Backend,
    /// `None` on a standby, and until a prepared write's first answer.
    pub id: Option<String>,
    /// Whether a pooler may hand the process to others. It was then seen during this transaction.
    pub(super) may_be_shared: bool,
}

impl Running {
    /// The parameters of the statements that look for its session.
    pub(super) fn params(&self) -> [(&(dyn ToSql + Sync), Type); 5] {
        [
            (&self.backend.pid, Type::INT4),
            (&self.backend.seen_at, Type::TIMESTAMPTZ),
            (&self.may_be_shared, Type::BOOL),
            (&self.id, Type::TEXT),
            (&self.backend.restart_mark, Type::TEXT),
        ]
    }
}

/// Returns the version, unless it is too old for pgwright.
pub(crate) fn supported_version(version: i32) -> Result<i32> {
    if version < 150_000 {
        let major = version / 10_000;
        return Err(Error::unsupported(format!(
            "the server runs Postgres {major}, and pgwright needs 15 or later"
        )));
    }
    Ok(version)
}
