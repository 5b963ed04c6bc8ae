//! Sends statements and COPY data, and reads rows.
//!
//! Statements are unnamed, because a pooler hands named ones to other clients. A request is sent
//! when its future is first polled, so futures that are polled together run in that order. Through
//! tokio-postgres they also share one round trip.

use bytes::Bytes;
use postgres_types::ToSql;
use tokio_postgres::Client;

use super::native::{ConnectionId, Native};
use super::params::Params;
use super::row::{Reply, Row};
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) enum Connection<'a> {
    Native(Native<'a>),
    #[cfg(feature = "sqlx")]
    Sqlx(&'a super::sqlx::queue::Queue),
}

impl<'a> Connection<'a> {
    pub(super) fn of(client: &'a Client) -> Self {
        Self::Native(Native::of(client))
    }

    pub fn native(self) -> Option<Native<'a>> {
        match self {
            Self::Native(native) => Some(native),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(_) => None,
        }
    }

    /// It takes no round trip. A sqlx connection has none.
    pub async fn id(self) -> Option<ConnectionId> {
        self.native()?.id().await
    }

    /// Goes before a statement that keeps others out of a table. From there on, a transaction of
    /// our own is soon ended if its client hangs.
    pub async fn expect_table_lock(self) -> Result<()> {
        match self.native() {
            Some(native) => native.expect_table_lock().await,
            None => Ok(()),
        }
    }

    /// Goes before such a lock if a COPY is to follow it. The sessions that the lock holds up may
    /// take a pooler's last connections, so the COPY's guard must have its own by then.
    pub async fn expect_copy_under_lock(self) {
        if let Some(native) = self.native() {
            native.expect_copy_under_lock().await;
        }
    }

    /// Runs one or more statements of our own, and ignores what they return.
    pub async fn command(self, sql: &str) -> Result<()> {
        match self {
            Self::Native(native) => native.command(sql).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.command(sql).await,
        }
    }

    /// Sends the same, and waits for no answer. It is for code that cannot wait, as in `Drop`.
    pub fn command_unheard(self, sql: &str) {
        match self {
            Self::Native(native) => native.command_unheard(sql),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.command_unheard(sql),
        }
    }

    /// Runs one statement, and returns both its rows and its count.
    pub async fn run(self, sql: &str, params: &Params<'_>) -> Result<Reply> {
        match self {
            Self::Native(native) => native.run(sql, params).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.run(sql, params).await,
        }
    }

    /// Runs one statement, and returns the count in its command tag.
    pub async fn execute(self, sql: &str, params: &Params<'_>) -> Result<u64> {
        match self.native() {
            Some(native) => native.execute(sql, params).await,
            None => Ok(self.run(sql, params).await?.count),
        }
    }

    /// The same with a user's parameters. Only the server can say what types they have.
    pub async fn execute_untyped(self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<u64> {
        if params.is_empty() {
            return self.execute(sql, &[]).await;
        }
        match self {
            Self::Native(native) => native.execute_untyped(sql, params).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.execute_untyped(sql, params).await,
        }
    }

    /// The query must select only built-in types. For any other, the driver runs named lookups of
    /// its own.
    pub async fn query(self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        Ok(self.run(sql, params).await?.rows)
    }

    pub async fn query_one(self, sql: &str, params: &Params<'_>) -> Result<Row> {
        self.query_opt(sql, params).await?.ok_or_else(Row::missing)
    }

    pub async fn query_opt(self, sql: &str, params: &Params<'_>) -> Result<Option<Row>> {
        let mut rows = self.query(sql, params).await?;
        if rows.len() > 1 {
            let message = "the server sent several rows where one was due";
            return Err(Error::new(ErrorKind::Database, message));
        }
        Ok(rows.pop())
    }

    /// A query's values as the server prints them, whatever their types.
    pub async fn query_text(self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        match self {
            Self::Native(native) => native.query_text(sql).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.query_text(sql).await,
        }
    }

    /// Runs `COPY ... FROM STDIN`. If the server refuses it before it starts, the connection may be
    /// lost. Returns how many rows it stored.
    pub async fn copy_in(self, sql: &str, data: &Bytes) -> Result<u64> {
        match self {
            Self::Native(native) => native.copy_in(sql, data).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.copy_in(sql, data).await,
        }
    }

    /// Runs `COPY ... TO STDOUT`, and returns all its data.
    pub async fn copy_out(self, sql: &str) -> Result<Bytes> {
        match self {
            Self::Native(native) => native.copy_out(sql).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(queue) => queue.copy_out(sql).await,
        }
    }
}
