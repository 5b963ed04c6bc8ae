//! The commit gate: locks readers out of a table for the instant of COMMIT.
//!
//! New readers queue behind a lock that is waited for, so each try is short, and the next is made
//! only once everyone who stood in the way of the last has gone.
//!
//! Postgres cannot see that wait, so it finds no deadlock in it. A writer gives way when a session
//! that it waits for is queued behind it. Where gates wait for each other, nobody is queued, so the
//! lowest pid joins the queue: the next then gives way, and cannot take its lock back before the
//! first has passed.

use std::time::{Duration, Instant};

use postgres_types::Type;

use super::session::Session;
use crate::error::{Error, Result};
use crate::plan::failure::{Failure, Remedy};
use crate::plan::locks::GATE_CLASS;
use crate::plan::settings;
use crate::sql::{Expr, MarkGate, fixed};
use crate::syntax::name::{TableName, listed};

const FIRST_TRY: Duration = Duration::from_millis(10);
/// Well under `deadlock_timeout`, so that no reader is ever chosen as the victim of our wait.
const LONGEST_TRY: Duration = Duration::from_millis(400);
const POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(200);
const SAVEPOINT: &str = "pgwright_gate";

/// Who keeps us from the gate.
struct Holders {
    /// Their transactions.
    transactions: Vec<String>,
    /// Whether one of them is queued behind us.
    gives_way: bool,
    /// Whether gates wait for each other, and ours is the one to join the queue.
    goes_first: bool,
}

/// `lock` is the statement that locks the `tables`.
pub(super) async fn pass(
    session: Session<'_>,
    tables: &[TableName],
    lock: &str,
) -> Result<(), Failure> {
    let started = Instant::now();
    let names: Vec<Expr> = tables
        .iter()
        .map(|table| Expr::literal(&table.to_string()))
        .collect();
    session
        .connection
        .command(
            &MarkGate {
                class: GATE_CLASS,
                tables: &names,
            }
            .to_string(),
        )
        .await?;
    let mut length = FIRST_TRY;
    while let Some(timeout) = try_lock(session, lock, length).await? {
        // Those who come after this try do not count, or steady readers would keep us waiting for
        // ever.
        let mut in_the_way: Option<Vec<String>> = None;
        while in_the_way
            .as_ref()
            .is_none_or(|transactions| !transactions.is_empty())
        {
            let holders = holders(session).await?;
            if holders.gives_way {
                let tables = listed(tables.iter().map(TableName::plainly));
                let message = format!(
                    "the commit waits for a session that uses {tables}, and that session waits for \
                     this write. Try again"
                );
                return Err(Failure::conflict(Remedy::ExcludeWriters, message));
            }
            if started.elapsed() >= session.lock_timeout {
                return Err(timeout.into());
            }
            if holders.goes_first {
                length = LONGEST_TRY;
            }
            let first_seen = in_the_way.get_or_insert_with(|| holders.transactions.clone());
            first_seen.retain(|transaction| holders.transactions.contains(transaction));
            tokio::time::sleep((started.elapsed() / 10).clamp(POLL, SLOWEST_POLL)).await;
        }
        length = LONGEST_TRY.min(length * 2);
    }
    Ok(())
}

/// Waits for the lock for this `length` of time. Returns the timeout if it was not given.
async fn try_lock(session: Session<'_>, lock: &str, length: Duration) -> Result<Option<Error>> {
    let short = [settings::lock_timeout(length.min(session.lock_timeout))];
    let usual = [settings::lock_timeout(session.lock_timeout)];
    let tried = tokio::try_join!(
        biased;
        session.savepoint(SAVEPOINT),
        session.set(&short),
        session.connection.command(lock)
    );
    match tried {
        Ok(_) => {
            // COMMIT takes locks too, as for a NOTIFY, and must not inherit the short timeout.
            tokio::try_join!(biased; session.release(SAVEPOINT), session.set(&usual))?;
            Ok(None)
        }
        Err(error) if error.code() == "55P03" => {
            session.undo(SAVEPOINT).await?;
            Ok(Some(error))
        }
        Err(error) => Err(error),
    }
}

async fn holders(session: Session<'_>) -> Result<Holders> {
    let params = [(&GATE_CLASS as _, Type::INT4)];
    let row = session
        .connection
        .query_one(fixed!("catalog/gate_holders.sql"), &params)
        .await?;
    Ok(Holders {
        transactions: row.get(0)?,
        gives_way: row.get(1)?,
        goes_first: row.get(2)?,
    })
}
