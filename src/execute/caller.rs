//! A write inside a transaction that the caller owns.

use std::collections::HashSet;

use super::request::{Outcome, Output, Request};
use super::session::Session;
use super::write::write;
use crate::catalog::CatalogCache;
use crate::driver::Connection;
use crate::error::{Error, Result};
use crate::plan::context::{Task, TransactionOwner};
use crate::plan::settings;
use crate::request::bulk::Bulk;
use crate::request::load::Load;
use crate::source::Input;
use crate::sql::Release;
use crate::syntax::name::Ident;

const SAVEPOINT: &str = "pgwright";

pub(crate) async fn in_callers_transaction(
    connection: Connection<'_>,
    load: &Load,
    output: Output,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let session = Session {
        connection,
        lock_timeout: load.lock_timeout,
    };
    let mut guard = UndoIfDropped(Some(connection));
    session
        .savepoint(SAVEPOINT)
        .await
        .inspect_err(|_| guard.disarm())?;
    let outcome = with_our_settings(session, load, output, input).await;
    guard.disarm();
    if outcome.is_ok() {
        session.release(SAVEPOINT).await?;
    } else {
        // The caller needs the first error.
        let _ = session.undo(SAVEPOINT).await;
    }
    outcome
}

/// Rolls back to the savepoint if the write's future is dropped.
struct UndoIfDropped<'a>(Option<Connection<'a>>);

impl UndoIfDropped<'_> {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for UndoIfDropped<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.0 {
            let name = &Ident::new(SAVEPOINT);
            connection.command_unheard(&Release { name, undo: true }.to_string());
        }
    }
}

/// A setting outlasts the release of a savepoint, so the caller's are put back.
async fn with_our_settings(
    session: Session<'_>,
    load: &Load,
    output: Output,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let about = session.about().await?;
    if about.is_standby {
        return Err(Error::standby());
    }
    let owner = TransactionOwner::Caller {
        fixed_snapshot: about.fixed_snapshot,
    };
    let theirs = session
        .exchange(settings::of(owner, load.lock_timeout))
        .await?;
    let request = Request {
        load,
        task: Task::Write,
        output,
        owner,
        version: about.version,
        bulk: Bulk::from_environment(),
        will_roll_back: load.dry_run,
        reloaded: &HashSet::new(),
        survey: None,
    };
    let outcome = write(session, &CatalogCache::default(), &request, input).await?;
    session.set(&theirs).await?;
    if !outcome.citus_settings.is_empty() {
        session.set(&outcome.citus_settings).await?;
    }
    Ok(outcome)
}
