//! What a write must mind on a Citus cluster: settings for the workers, commits in doubt, and
//! errors from afar.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::session::Session;
use crate::driver::{Connection, Pool};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::citus;
use crate::plan::context::TransactionOwner;
use crate::plan::settings::{self, Settings};
use crate::request::load::Load;
use crate::sql::fixed;
use crate::table::CatalogSnapshot;

const SLOWEST_POLL: Duration = Duration::from_secs(1);
const RECOVER: &str = "Citus finishes it within about a minute of the worker's return, and `SELECT \
                       recover_prepared_transactions()` does so at once";

/// A transaction that Citus has prepared and not yet ended.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Prepared {
    node: String,
    /// `citus_GROUP_PID_TRANSACTION_CONNECTION`
    name: String,
}

/// Sends the session's settings on to the workers. Returns Citus's own as they were.
pub(super) async fn propagate_settings(
    session: Session<'_>,
    load: &Load,
    owner: TransactionOwner,
    catalog: &CatalogSnapshot,
) -> Result<Settings> {
    let before = session
        .exchange(citus::session::settings(load, owner, catalog))
        .await?;
    // A caller's time zone is not among the settings that we change, and the workers need it as
    // well.
    let ours = settings::of(TransactionOwner::Write, load.lock_timeout);
    let names = ours.iter().map(|(name, _)| *name).collect();
    // Citus replays a whole message on the workers for each SET in it.
    for setting in session.current(names).await? {
        session.set(&[setting]).await?;
    }
    Ok(before)
}

/// Waits for the transactions that are prepared now. Most are just being committed, and go at once.
pub(super) async fn await_recovery(session: Session<'_>) -> Result<()> {
    let started = Instant::now();
    let nothing_written = |error: Error| match error.kind() {
        ErrorKind::Connection => {
            error.advise(ErrorKind::Connection, "Nothing was written. Try again")
        }
        _ => error,
    };
    let mut waiting = prepared(session.connection)
        .await
        .map_err(nothing_written)?;
    while let Some(Prepared { node, name }) = waiting.iter().next() {
        if started.elapsed() >= session.lock_timeout {
            let message = format!(
                "an earlier write is in doubt on {node} (transaction {name}), and this one could \
                 miss its rows. {RECOVER}. Then try again"
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        tokio::time::sleep((started.elapsed() / 4).min(SLOWEST_POLL)).await;
        waiting = &waiting
            & &prepared(session.connection)
                .await
                .map_err(nothing_written)?;
    }
    Ok(())
}

async fn prepared(connection: Connection<'_>) -> Result<HashSet<Prepared>> {
    let mut found = HashSet::new();
    for row in connection.query(fixed!("citus/prepared.sql"), &[]).await? {
        let node: &str = row.get(0)?;
        let has_answered: bool = row.get(1)?;
        let answer: &str = row.get(2)?;
        if !has_answered {
            let message = format!("the Citus worker {node} does not answer: {}", answer.trim());
            return Err(Error::new(ErrorKind::Connection, message));
        }
        for name in answer.split_whitespace() {
            found.insert(Prepared {
                node: node.to_owned(),
                name: name.to_owned(),
            });
        }
    }
    Ok(found)
}

/// A warning, if a worker may not have finished what server process `pid` has just committed.
/// Citus's own warning is a notice, which a pool of the user's would swallow.
pub(super) async fn doubt(pool: &Pool, pid: i32) -> Option<String> {
    let ask = async {
        let lease = pool.lease().await?;
        let found = prepared(lease.connection()).await;
        lease.give_back();
        found
    };
    let is_ours = |prepared: &Prepared| prepared.name.split('_').nth(2) == Some(&pid.to_string());
    let reason = match ask.await {
        Ok(found) => format!(
            "{} has yet to apply its part",
            found.into_iter().find(is_ours)?.node
        ),
        Err(error) => format!("a worker may have yet to apply its part ({error})"),
    };
    Some(format!(
        "the write is committed, but in doubt: {reason}, so readers can see half of it. {RECOVER}. \
         Do not repeat the write"
    ))
}

/// Whether Citus refused to keep to one connection to a worker, because the transaction has used
/// several.
pub(super) fn needs_parallel_workers(error: &Error) -> bool {
    error.server().is_some_and(|server| {
        server
            .message
            .contains("in sequential mode because a parallel query")
    })
}

/// An error from a worker often has lost its SQLSTATE, and names a shard.
pub(super) fn reword(error: Error) -> Error {
    let Some(server) = error.server() else {
        return error;
    };
    let words = &server.message;
    let message = without_shards(&error.to_string());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let kind = match error.code() {
        "0A000" => {
            let remedy = "Citus cannot do that on this table. If a predicate is the cause, compare \
                          bare columns with constants, as in a range";
            return error.restated(ErrorKind::UnsupportedTarget, format!("{message}. {remedy}"));
        }
        "22004" if says(&["partition column"]) => {
            let message = "a row would have NULL in the distribution column, and no shard holds \
                           that. Give it a value";
            return error.restated(ErrorKind::NullKey, message);
        }
        "42883" | "42704"
            if says(&[
                "could not identify a hash function",
                "has no default operator class",
            ]) =>
        {
            let message =
                format!("{words}. Citus needs a column that it can hash, so distribute by another");
            return error.restated(ErrorKind::UnsupportedTarget, message);
        }
        "23514" if says(&["violates check constraint"]) => ErrorKind::Constraint,
        "XX000" if says(&["violates", "conflicting key value"]) => ErrorKind::Constraint,
        "XX000" if says(&["lock timeout", "deadlock"]) => ErrorKind::Conflict,
        "XX000" if says(&["permission denied"]) => ErrorKind::Permission,
        "XX000" if says(&["connection", "socket", "SSL SYSCALL"]) => ErrorKind::Connection,
        "XX000" if says(&["failed to COPY", "failed to complete COPY"]) => ErrorKind::Connection,
        _ => error.kind(),
    };
    // Class 57 is the coordinator's own shutdown.
    if kind == ErrorKind::Connection && !error.in_class("57") {
        let cause = message.replace('\n', ", ");
        return error.restated(
            kind,
            format!("a Citus worker was lost ({cause}). See that all are up"),
        );
    }
    error.restated(kind, message)
}

/// Takes a shard's number off the end of each quoted name in a constraint's error.
fn without_shards(message: &str) -> String {
    // The detail can quote a user's values, and so is left alone up to the table that it ends with.
    let (head, detail) = message.split_at(message.find(". ").unwrap_or(message.len()));
    if !head.contains("violates") {
        return message.to_owned();
    }
    let (values, table) = detail.split_at(detail.rfind(" table \"").unwrap_or(detail.len()));
    strip_quoted_names(head) + values + &strip_quoted_names(table)
}

fn strip_quoted_names(words: &str) -> String {
    let is_shard = |number: &str| number.len() >= 6 && number.parse::<u64>().is_ok();
    let mut parts: Vec<&str> = words.split('"').collect();
    for quoted in parts.iter_mut().skip(1).step_by(2) {
        if let Some((name, number)) = quoted.rsplit_once('_')
            && is_shard(number)
        {
            *quoted = name;
        }
    }
    parts.join("\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shards_number_leaves_names_and_not_values() {
        let message = |key: &str, table: &str| {
            format!(r#"insert violates "{key}". Key (v)=("a_102675") is not in table "{table}""#)
        };
        assert_eq!(
            without_shards(&message("t_fkey_102675", "u_102680")),
            message("t_fkey", "u")
        );
    }
}
