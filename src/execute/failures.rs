//! Records runs that have failed, once their own transaction has ended.

use std::time::Duration;

use super::transaction::OwnTransaction;
use crate::catalog;
use crate::driver::{Connection, Pool};
use crate::error::Result;
use crate::plan::ledger::FailedRun;

/// The caller is waiting for its error, and the server may be out of reach.
const PATIENCE: Duration = Duration::from_secs(2);

/// If that cannot be done, it is only logged, since the caller needs the runs' own errors.
pub(crate) async fn record_failures(pool: &Pool, runs: Vec<FailedRun>) {
    if runs.is_empty() {
        return;
    }
    let recording = Box::pin(async {
        let transaction = OwnTransaction::begin_writing(pool, PATIENCE).await?;
        let recorded = insert(transaction.connection(), runs).await;
        transaction.end(recorded).await
    });
    if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, recording).await {
        tracing::debug!(%error, "a failed run is not recorded");
    }
}

async fn insert(connection: Connection<'_>, runs: Vec<FailedRun>) -> Result<()> {
    for run in runs {
        let snapshot = catalog::look_up(connection, &run.table, false).await?;
        if snapshot.ledger.failures {
            connection.execute(&run.insert(&snapshot.name), &[]).await?;
        }
    }
    Ok(())
}
