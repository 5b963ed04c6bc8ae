//! A write inside a transaction that the caller owns.

use std::collections::HashSet;

use super::session::Session;
use super::write::{Outcome, Write};
use crate::error::Result;
use crate::plan::{Goal, Host, settings};
use crate::request::load::Load;
use crate::source::Input;

/// Writes in a caller's transaction, and leaves its settings as they were.
pub(crate) async fn in_callers(
    transaction: &mut tokio_postgres::Transaction<'_>,
    load: &Load,
    goal: Goal,
    input: &mut Input<'_>,
) -> Result<Outcome> {
    // The driver's savepoint rolls back by itself if this future is dropped.
    let savepoint = transaction.savepoint("pgwright").await?;
    let written = async {
        let mut session = Session::new(savepoint.client(), load.lock_timeout);
        let (version, fixed) = session.about().await?;
        let host = Host::Caller { fixed };
        let theirs = session
            .exchange(settings::of(host, load.lock_timeout))
            .await?;
        let outcome = Write {
            bulk: crate::request::bulk::Bulk::from_environment(),
            load,
            goal,
            host,
            version,
            dry_run: load.dry_run,
            reloaded: &HashSet::new(),
            may_repeat: false,
        }
        .run(&mut session, input)
        .await?;
        session.set(&theirs).await?;
        if let Some(settings) = &session.before_citus {
            session.set(settings).await?;
        }
        Ok(outcome)
    };
    match written.await {
        Ok(outcome) => Ok(savepoint.commit().await.map(|()| outcome)?),
        Err(error) => {
            let _ = savepoint.rollback().await;
            Err(error)
        }
    }
}
