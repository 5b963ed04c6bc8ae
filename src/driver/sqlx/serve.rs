//! Runs a write's requests on the connection of a sqlx transaction.

use std::mem::ManuallyDrop;

use sqlx::{Connection, Executor, PgConnection, Postgres, Transaction};
use tokio::sync::mpsc;

use super::errors::ours;
use super::queue::Queue;
use crate::error::Result;
use crate::sql::fixed;

/// Runs `work` under a savepoint, which is rolled back if it fails or this future is dropped.
pub(crate) async fn serve<T, F: Future<Output = Result<T>>>(
    transaction: &mut Transaction<'_, Postgres>,
    work: impl FnOnce(Queue) -> F,
) -> Result<T> {
    let keeps_statements = transaction.cached_statements_size() > 0;
    let mut nested = nest(transaction).await.map_err(ours)?;
    let (sender, mut requests) = mpsc::unbounded_channel();
    let working = work(Queue(sender));
    // It ends when `work` has dropped the queue.
    let serving = async {
        while let Some(request) = requests.recv().await {
            request(&mut nested).await;
        }
    };
    let (outcome, ()) = tokio::join!(biased; working, serving);
    match outcome {
        Ok(value) => {
            if !keeps_statements {
                close_statements(&mut nested).await.map_err(ours)?;
            }
            nested.commit().await.map_err(ours)?;
            Ok(value)
        }
        Err(error) => {
            // The caller needs the first error.
            if nested.rollback().await.is_ok() && !keeps_statements {
                let _ = close_statements(transaction).await;
            }
            Err(error)
        }
    }
}

/// Only a nested transaction can have its rollback sent from `Drop`, behind a running statement.
///
/// If its SAVEPOINT fails or is dropped, sqlx rolls back the outer transaction, whose `commit` then
/// does nothing and reports success. So this looks first, and leaks the future if it is dropped.
async fn nest(connection: &mut PgConnection) -> sqlx::Result<Transaction<'_, Postgres>> {
    connection.execute(fixed!("session/probe.sql")).await?;
    let mut beginning = ManuallyDrop::new(connection.begin());
    let nested = beginning.as_mut().await;
    drop(ManuallyDrop::into_inner(beginning));
    nested
}

/// sqlx names the statements by which it looks up types. A connection that had none prepared may be
/// behind a pooler, which would hand them to another client.
async fn close_statements(connection: &mut PgConnection) -> sqlx::Result<()> {
    if connection.cached_statements_size() > 0 {
        return connection.clear_cached_statements().await;
    }
    // With its cache switched off, sqlx forgets them and leaves them open.
    let closing = connection.execute(fixed!("session/close_sqlx_statements.sql"));
    closing.await.map(drop)
}
