//! Sends statements and COPY data, and reads rows.
//!
//! Statements are unnamed, because a pooler hands named ones to other clients. A request is sent
//! when its future is first polled, so futures that are polled together share one round trip.

use std::pin::pin;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{SinkExt, TryStreamExt};
use postgres_types::{FromSql, IsNull, ToSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::error::{Error, ErrorKind, Result};

/// The server holds a whole message before it reads any of it, so COPY data goes in pieces of this
/// size.
const COPY_MESSAGE_BYTES: usize = 1 << 16;

/// A statement's parameters, each with its type.
pub(crate) type Params<'a> = [(&'a (dyn ToSql + Sync), Type)];

#[derive(Clone, Copy)]
pub(crate) struct Connection<'a>(pub(super) &'a Client);

/// One row of an answer.
pub(crate) struct Row(pub(super) tokio_postgres::Row);

impl Connection<'_> {
    /// Runs one or more statements of our own, and ignores what they return.
    pub async fn command(self, sql: &str) -> Result<()> {
        Ok(self.0.batch_execute(sql).await?)
    }

    /// Runs one statement, and returns the count in its command tag.
    pub async fn execute(self, sql: &str, params: &Params<'_>) -> Result<u64> {
        Ok(self.0.execute_typed(sql, params).await?)
    }

    /// The same with a user's parameters. Only the server can say what types they have. The driver
    /// asks it with a named statement, which it closes before the transaction ends.
    pub async fn execute_untyped(self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<u64> {
        if params.is_empty() {
            return self.execute(sql, &[]).await;
        }
        Ok(self.0.execute(sql, params).await?)
    }

    /// The query must select only built-in types. For any other, the driver runs named lookups of
    /// its own.
    pub async fn query(self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        let rows = self.0.query_typed(sql, params).await?;
        Ok(rows.into_iter().map(Row).collect())
    }

    pub async fn query_one(self, sql: &str, params: &Params<'_>) -> Result<Row> {
        Ok(Row(self.0.query_typed_one(sql, params).await?))
    }

    pub async fn query_opt(self, sql: &str, params: &Params<'_>) -> Result<Option<Row>> {
        Ok(self.0.query_typed_opt(sql, params).await?.map(Row))
    }

    /// A query's values as the server prints them, whatever their types.
    pub async fn query_text(self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let mut rows = Vec::new();
        for message in self.0.simple_query(sql).await? {
            if let SimpleQueryMessage::Row(row) = message {
                let value = |at| Ok(row.try_get(at)?.map(str::to_owned));
                rows.push((0..row.len()).map(value).collect::<Result<_>>()?);
            }
        }
        Ok(rows)
    }

    /// Runs `COPY ... FROM STDIN`. If the server refuses it before it starts, the connection is
    /// lost. Returns how many rows it stored.
    pub async fn copy_in(self, sql: &str, data: &Bytes) -> Result<u64> {
        let mut sink = pin!(self.0.copy_in::<_, Bytes>(sql).await?);
        for start in (0..data.len()).step_by(COPY_MESSAGE_BYTES) {
            let end = data.len().min(start + COPY_MESSAGE_BYTES);
            sink.feed(data.slice(start..end)).await?;
        }
        Ok(sink.finish().await?)
    }

    /// Runs `COPY ... TO STDOUT`, and returns all its data.
    pub async fn copy_out(self, sql: &str) -> Result<Bytes> {
        let mut rows = pin!(self.0.copy_out(sql).await?);
        let mut data = BytesMut::new();
        while let Some(row) = rows.try_next().await? {
            data.put(row);
        }
        Ok(data.freeze())
    }
}

impl Row {
    /// The row of a query that always returns one.
    pub fn only(rows: &[Self]) -> Result<&Self> {
        let missing = || {
            Error::new(
                ErrorKind::Database,
                "the server sent no row where one was due",
            )
        };
        rows.first().ok_or_else(missing)
    }

    pub fn get<'a, T: FromSql<'a>>(&'a self, column: usize) -> Result<T> {
        Ok(self.0.try_get(column)?)
    }

    /// A `bigint` that counts something.
    pub fn count(&self, column: usize) -> Result<u64> {
        Ok(self.get::<i64>(column)?.unsigned_abs())
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }
}

/// A parameter that is in the binary format already.
#[derive(Debug)]
pub(crate) struct Encoded<'a>(pub &'a [u8]);

impl ToSql for Encoded<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.put_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    postgres_types::to_sql_checked!();
}
