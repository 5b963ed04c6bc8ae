//! The `tracing` events that say how far a write has come.

pub(super) fn phase(phase: &str) {
    tracing::debug!(target: "pgwright::progress", phase);
}

/// The totals so far, which are zero each time that a write starts at its source. The bytes are
/// those sent to the server.
pub(super) fn staged(rows: u64, bytes: u64) {
    tracing::debug!(target: "pgwright::progress", rows, bytes);
}

/// A backfill has come to this one of its values, counted from 1.
#[cfg(feature = "jobs")]
pub(crate) fn backfill(value: usize, values: usize) {
    tracing::debug!(target: "pgwright::progress", value, values);
}
