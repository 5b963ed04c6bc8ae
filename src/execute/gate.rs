//! The commit gate: locks readers out of a table for the instant of COMMIT.
//!
//! New readers queue behind a lock that is waited for, so each try is short, and the next is made only once
//! everyone who stood in the way of the last has gone.
//!
//! Postgres cannot see that wait, so it finds no deadlock in it. A writer gives way when a session that it
//! waits for is queued behind it. Where gates wait for each other, nobody is queued, so the lowest pid joins
//! the queue: the next then gives way, and cannot take its lock back before the first has passed.

use std::time::{Duration, Instant};

use postgres_types::Type;

use super::session::Session;
use crate::error::{Error, Result, Retry};
use crate::plan::{locks::GATE_CLASS, settings};
use crate::sql::{Expr, MarkGate, Set, fixed};
use crate::syntax::name::{TableName, listed};

const FIRST_TRY: Duration = Duration::from_millis(10);
/// Well under `deadlock_timeout`, so that no reader is ever chosen as the victim of our wait.
const LONGEST_TRY: Duration = Duration::from_millis(400);
const POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(200);
const SAVEPOINT: &str = "pgwright_gate";

pub(super) async fn pass(session: &Session<'_>, tables: &[TableName], lock: &str) -> Result<()> {
    let started = Instant::now();
    let names: Vec<Expr> = tables
        .iter()
        .map(|table| Expr::literal(&table.to_string()))
        .collect();
    let mark = MarkGate {
        class: GATE_CLASS,
        tables: &names,
    }
    .to_string();
    session.command(mark).await?;
    let limit = |wait| {
        session.command(
            Set {
                settings: &[settings::lock_timeout(wait)],
            }
            .to_string(),
        )
    };
    let mut length = FIRST_TRY;
    loop {
        let tried = tokio::try_join!(biased; session.savepoint(SAVEPOINT), limit(length.min(session.patience)), session.command(lock.to_owned()));
        let refused = match tried {
            // COMMIT takes locks too, as for a NOTIFY, and must not inherit a try's short timeout.
            Ok(_) => {
                return tokio::try_join!(biased; session.release(SAVEPOINT), limit(session.patience))
                    .map(drop);
            }
            Err(error) if error.code() == "55P03" => error,
            Err(error) => return Err(error),
        };
        session.undo(SAVEPOINT).await?;
        let mut in_the_way: Option<Vec<String>> = None;
        while in_the_way
            .as_ref()
            .is_none_or(|holders| !holders.is_empty())
        {
            let params = [(&GATE_CLASS as _, Type::INT4)];
            let row = session
                .client
                .query_typed_one(fixed!("catalog/gate_holders.sql"), &params)
                .await?;
            if row.try_get("gives_way")? {
                let tables = listed(tables.iter().map(TableName::plainly));
                let message = format!(
                    "the commit waits for a session that uses {tables}, and that session waits for this write. Try again"
                );
                return Err(Error::conflict(Retry::Alone, message));
            }
            if started.elapsed() >= session.patience {
                return Err(refused);
            }
            if row.try_get("goes_first")? {
                length = LONGEST_TRY;
            }
            let holders: Vec<String> = row.try_get("holders")?;
            in_the_way
                .get_or_insert_with(|| holders.clone())
                .retain(|holder| holders.contains(holder));
            tokio::time::sleep((started.elapsed() / 10).clamp(POLL, SLOWEST_POLL)).await;
        }
        length = LONGEST_TRY.min(length * 2);
    }
}
