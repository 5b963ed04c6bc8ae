//! A savepoint in a transaction that the caller owns.

use tokio_postgres::Transaction;

use super::connection::Connection;
use crate::error::Result;

/// It rolls back by itself if it is dropped, as when the write's future is.
pub(crate) struct CallersSavepoint<'a>(Transaction<'a>);

impl<'a> CallersSavepoint<'a> {
    pub async fn set(transaction: &'a mut Transaction<'_>) -> Result<Self> {
        Ok(Self(transaction.savepoint("pgwright").await?))
    }

    pub fn connection(&self) -> Connection<'_> {
        Connection::of(self.0.client())
    }

    /// Keeps what was done if `result` is good, and undoes it if not.
    pub async fn end<T>(self, result: Result<T>) -> Result<T> {
        if result.is_ok() {
            self.0.commit().await?;
        } else {
            // The caller needs the first error.
            let _ = self.0.rollback().await;
        }
        result
    }
}
