//! The settings that a write's SQL relies on.

use std::time::Duration;

use super::context::TransactionOwner;
use super::step::{Effect, Step};
use crate::driver::patience;
use crate::request::load::Load;
use crate::sql::{AtMost, Expr, Set};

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

/// The zone that a source query runs in, if that is not the session's.
pub(crate) fn zone_of_query(load: &Load) -> Settings {
    let zone = load.shaping.zone_setting();
    Settings::from_iter(zone.map(|zone| ("TimeZone", Expr::literal(&zone))))
}

/// The same for rows that the client sends. A time with no offset is UTC there, whatever the
/// caller's zone is.
pub(crate) fn zone_of_rows(load: &Load, owner: TransactionOwner) -> Settings {
    let zone = zone_of_query(load);
    if zone.is_empty() && matches!(owner, TransactionOwner::Caller { .. }) {
        return vec![utc()];
    }
    zone
}

/// For a plan or a script: the `steps` that stage a source, between those that enter and leave the
/// load's zone.
pub(crate) fn in_zone(load: &Load, steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let set = |purpose, settings: &Settings| Step::new(purpose, Set { settings }, Effect::Setting);
    let zone = zone_of_query(load);
    let mut steps = Vec::from_iter(steps);
    if !zone.is_empty() {
        steps.insert(0, set("read the source in its time zone", &zone));
        steps.push(set("go on in UTC", &vec![utc()]));
    }
    steps
}

pub(crate) fn lock_timeout(timeout: Duration) -> (&'static str, Expr) {
    // To Postgres, zero means forever.
    let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128);
    ("lock_timeout", Expr::literal(&format!("{milliseconds}ms")))
}
