//! A write inside a transaction that the caller owns.

use std::collections::HashSet;

use super::repeat::{MemoKey, Memos, Place};
use super::request::{Outcome, Output, Request};
use super::session::{Session, UndoIfDropped};
use super::span;
use super::write::write;
use crate::catalog::CatalogCache;
use crate::driver::Connection;
use crate::error::{Error, Result};
use crate::plan::context::{Task, TransactionOwner};
use crate::plan::settings;
use crate::request::bulk::Bulk;
use crate::request::load::Load;
use crate::source::Input;

const SAVEPOINT: &str = "pgwright";

pub(crate) async fn in_callers_transaction(
    connection: Connection<'_>,
    load: &Load,
    output: Output,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let writing = write_in(connection, load, output, input);
    span::of_write(load, Box::pin(writing)).await
}

async fn write_in(
    connection: Connection<'_>,
    load: &Load,
    output: Output,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let session = Session {
        connection,
        lock_timeout: load.lock_timeout,
    };
    let bulk = Bulk::from_environment();
    let memos = Memos::of_callers();
    let mut key = None;
    if output == Output::Report {
        let id = connection.id().await;
        key = MemoKey::of(load, bulk, input).await?.map(|key| key.on(id));
    }
    let place = Place::InCallers(session);
    if let Some(outcome) = memos.repeat(key.as_ref(), load, place, input).await? {
        return Ok(outcome);
    }

    let guard = UndoIfDropped::new(session, SAVEPOINT);
    if let Err(error) = session.savepoint(SAVEPOINT).await {
        guard.disarm();
        return Err(error);
    }
    let outcome = with_our_settings(session, load, output, bulk, key.is_some(), input).await;
    guard.disarm();
    if outcome.is_err() {
        // The caller needs the first error.
        let _ = session.undo(SAVEPOINT).await;
    }
    let mut outcome = outcome?;
    session.release(SAVEPOINT).await?;
    if let Some(key) = key {
        memos.replace(key, &mut outcome);
    }
    Ok(outcome)
}

/// A setting outlasts the release of a savepoint, so the caller's are put back.
async fn with_our_settings(
    session: Session<'_>,
    load: &Load,
    output: Output,
    bulk: Bulk,
    leaves_memo: bool,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    let (about, ()) = tokio::try_join!(biased; session.about(), session.look_for_pooler())?;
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
        pool: None,
        version: about.version,
        bulk,
        will_roll_back: load.dry_run,
        reloaded: &HashSet::new(),
        survey: None,
        leaves_memo,
    };
    let outcome = write(session, &CatalogCache::default(), &request, input).await?;
    session.set(&theirs).await?;
    if !outcome.citus_settings.is_empty() {
        session.set(&outcome.citus_settings).await?;
    }
    Ok(outcome)
}
