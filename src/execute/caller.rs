//! A write inside a transaction that the caller owns.

use std::collections::HashSet;

use super::request::{Outcome, Output, Request};
use super::session::Session;
use super::write::write;
use crate::catalog::CatalogCache;
use crate::driver::{CallersSavepoint, public};
use crate::error::{Error, Result};
use crate::plan::context::{Task, TransactionOwner};
use crate::plan::settings;
use crate::request::bulk::Bulk;
use crate::request::load::Load;
use crate::source::Input;

pub(crate) async fn in_callers_transaction(
    transaction: &mut public::Transaction<'_>,
    load: &Load,
    output: Output,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let savepoint = CallersSavepoint::set(transaction).await?;
    let session = Session {
        connection: savepoint.connection(),
        lock_timeout: load.lock_timeout,
    };
    let outcome = with_our_settings(session, load, output, input).await;
    savepoint.end(outcome).await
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
