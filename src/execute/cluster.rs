//! What a write must mind on a Citus cluster: settings for the workers, commits in doubt, and errors from afar.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tokio_postgres::Client;

use super::lease::Connections;
use super::session::Session;
use crate::error::{Error, ErrorKind, Result, Retry};
use crate::plan::{Host, citus, settings};
use crate::request::load::Load;
use crate::sql::fixed;
use crate::table::CatalogSnapshot;

const SLOWEST_POLL: Duration = Duration::from_secs(1);
const RECOVER: &str = "Citus finishes it within about a minute of the worker's return, and `SELECT \
                       recover_prepared_transactions()` does so at once";

impl Session<'_> {
    /// Has the workers run this transaction's statements under the coordinator's settings.
    pub(super) async fn reach_workers(
        &mut self,
        load: &Load,
        host: Host,
        lookup: &CatalogSnapshot,
    ) -> Result<()> {
        let before = self.exchange(citus::settings(load, host, lookup)).await?;
        self.before_citus.get_or_insert(before);
        // A caller's zone is not among ours, and the workers need it as well.
        let names: Vec<&str> = settings::of(Host::Own, load.lock_timeout)
            .iter()
            .map(|(name, _)| *name)
            .collect();
        // Citus replays a whole message on the workers for each SET in it.
        for setting in self.current(names).await? {
            self.set(&vec![setting]).await?;
        }
        Ok(())
    }

    /// Waits for the transactions that are prepared now. Most are just being committed, and go at once.
    pub(super) async fn await_recovery(&self) -> Result<()> {
        let started = Instant::now();
        let ask = async || {
            prepared(self.client)
                .await
                .map_err(|error| match error.kind() {
                    ErrorKind::Connection => {
                        error.advise(ErrorKind::Connection, "Nothing was written. Try again")
                    }
                    _ => error,
                })
        };
        let mut waiting = ask().await?;
        while let Some((node, name)) = waiting.iter().next() {
            if started.elapsed() >= self.patience {
                let message = format!(
                    "an earlier write is in doubt on {node} (transaction {name}), and this one could miss its rows. \
                     {RECOVER}. Then try again"
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            tokio::time::sleep((started.elapsed() / 4).min(SLOWEST_POLL)).await;
            waiting = &waiting & &ask().await?;
        }
        Ok(())
    }
}

/// Each transaction that Citus has prepared and not yet ended, by node and name.
async fn prepared(client: &Client) -> Result<HashSet<(String, String)>> {
    let mut found = HashSet::new();
    for row in client
        .query_typed(fixed!("citus/prepared.sql"), &[])
        .await?
    {
        let (node, answered, answer): (&str, bool, &str) =
            (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        if !answered {
            let message = format!("the Citus worker {node} does not answer: {}", answer.trim());
            return Err(Error::new(ErrorKind::Connection, message));
        }
        found.extend(
            answer
                .split_whitespace()
                .map(|name| (node.to_owned(), name.to_owned())),
        );
    }
    Ok(found)
}

/// A warning, if a worker may not have finished what server process `pid` has just committed. Citus's own warning is a
/// notice, which a pool of the user's would swallow.
pub(super) async fn doubt(connections: &Connections, pid: i32) -> Option<String> {
    let ask = async {
        let lease = connections.lease().await?;
        let found = prepared(lease.client()).await;
        lease.give_back();
        found
    };
    // A name is citus_GROUP_PID_TRANSACTION_CONNECTION.
    let ours = |(_, name): &(String, String)| name.split('_').nth(2) == Some(&pid.to_string());
    let reason = match ask.await {
        Ok(found) => format!(
            "{} has yet to apply its part",
            found.into_iter().find(ours)?.0
        ),
        Err(error) => format!("a worker may have yet to apply its part ({error})"),
    };
    Some(format!(
        "the write is committed, but in doubt: {reason}, so readers can see half of it. {RECOVER}. Do not repeat the write"
    ))
}

/// An error from a worker often has lost its SQLSTATE, and names a shard.
pub(super) fn explain(error: Error) -> Error {
    let Some(server) = error.server() else {
        return error;
    };
    let (words, message) = (server.message(), without_shards(&error.to_string()));
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let kind = match error.code() {
        _ if says(&["in sequential mode because a parallel query"]) => {
            return error.with_retry(Retry::Parallel);
        }
        "0A000" if error.kind() != ErrorKind::InvalidOptions => {
            let remedy = "Citus cannot do that on this table. If a predicate is the cause, compare bare columns with \
                          constants, as in a range";
            return error.restated(ErrorKind::UnsupportedTarget, format!("{message}. {remedy}"));
        }
        "22004" if says(&["partition column"]) => {
            let message = "a row would have NULL in the distribution column, and no shard holds that. Give it a value";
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
        "XX000"
            if says(&[
                "connection",
                "socket",
                "SSL SYSCALL",
                "failed to COPY",
                "failed to complete COPY",
            ]) =>
        {
            ErrorKind::Connection
        }
        _ => error.kind(),
    };
    // Class 57 is the coordinator's own shutdown.
    if kind == ErrorKind::Connection && !error.in_class("57") {
        return error.restated(
            kind,
            format!(
                "a Citus worker was lost ({}). See that all are up",
                message.replace('\n', ", ")
            ),
        );
    }
    error.restated(kind, message)
}

/// Takes a shard's number, which has six digits or more, off the end of each quoted name.
fn without_shards(message: &str) -> String {
    let bare = |(at, part): (usize, &str)| match part.rsplit_once('_') {
        Some((name, shard)) if at % 2 == 1 && shard.len() >= 6 && shard.parse::<u64>().is_ok() => {
            name.to_owned()
        }
        _ => part.to_owned(),
    };
    // The detail can quote a user's values, and so is left alone up to the table that it ends with.
    let (head, detail) = message.split_at(message.find(". ").unwrap_or(message.len()));
    let (values, table) = detail.split_at(detail.rfind(" table \"").unwrap_or(detail.len()));
    let stripped = |words: &str| {
        words
            .split('"')
            .enumerate()
            .map(bare)
            .collect::<Vec<_>>()
            .join("\"")
    };
    if head.contains("violates") {
        stripped(head) + values + &stripped(table)
    } else {
        message.to_owned()
    }
}
