//! The settings that a write's SQL relies on.

use std::time::Duration;

use super::intent::Host;
use crate::sql::Expr;

pub(crate) type Settings = Vec<(&'static str, Expr)>;

pub(crate) fn of(host: Host, timeout: Duration) -> Settings {
    let mut settings = vec![
        lock_timeout(timeout),
        // Partition values travel as text, which must read back as the same value.
        ("DateStyle", Expr::literal("ISO")),
        ("extra_float_digits", Expr::literal("3")),
        ("array_nulls", Expr::literal("on")),
        // Our scanner and the server must agree on where a string ends.
        ("standard_conforming_strings", Expr::literal("on")),
        // A statement over many partitions looks dear enough to compile, which takes longer than running it.
        ("jit", Expr::literal("off")),
        // A small sample is enough for a first plan. Autovacuum takes a full one after the commit.
        ("default_statistics_target", Expr::literal("10")),
    ];
    settings.extend((!matches!(host, Host::Caller { .. })).then(utc));
    settings
}

pub(crate) fn utc() -> (&'static str, Expr) {
    ("TimeZone", Expr::literal("UTC"))
}

pub(crate) fn lock_timeout(timeout: Duration) -> (&'static str, Expr) {
    // To Postgres, zero means forever.
    (
        "lock_timeout",
        Expr::literal(&format!(
            "{}ms",
            timeout.as_millis().clamp(1, i32::MAX as u128)
        )),
    )
}
