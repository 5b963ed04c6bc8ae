//! The settings that a write's SQL relies on.

use std::time::Duration;

use super::context::TransactionOwner;
use crate::driver::patience;
use crate::sql::{AtMost, Expr};

pub(crate) type Settings = Vec<(&'static str, Expr)>;

pub(crate) fn of(owner: TransactionOwner, timeout: Duration) -> Settings {
    let mut settings = vec![
        lock_timeout(timeout),
        // Partition values travel as text, which must read back as the same value.
        ("DateStyle", Expr::literal("ISO")),
        ("extra_float_digits", Expr::literal("3")),
        ("array_nulls", Expr::literal("on")),
        // Our lexer and the server must agree on where a string ends.
        ("standard_conforming_strings", Expr::literal("on")),
        // A statement over many partitions looks dear enough to compile, which takes longer than
        // running it.
        ("jit", Expr::literal("off")),
        // A small sample is enough for a first plan. Autovacuum takes a full one after the commit.
        ("default_statistics_target", Expr::literal("10")),
    ];
    // A caller's queries and predicates keep the caller's time zone.
    if !matches!(owner, TransactionOwner::Caller { .. }) {
        settings.push(utc());
    }
    settings
}

/// Has the server end the session of a client that hangs, unless the user's limit is stricter. The
/// value is an expression, for `set_config`.
pub(crate) fn idle_limit(lock_timeout: Duration) -> (&'static str, Expr) {
    let name = "idle_in_transaction_session_timeout";
    let limit = AtMost {
        name,
        milliseconds: patience(lock_timeout).as_millis(),
    };
    (name, Expr::trusted(limit.to_string()))
}

pub(crate) fn utc() -> (&'static str, Expr) {
    ("TimeZone", Expr::literal("UTC"))
}

pub(crate) fn lock_timeout(timeout: Duration) -> (&'static str, Expr) {
    // To Postgres, zero means forever.
    let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128);
    ("lock_timeout", Expr::literal(&format!("{milliseconds}ms")))
}
