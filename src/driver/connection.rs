//! Sends statements and COPY data, and reads rows.
//!
//! Statements are unnamed, because a pooler hands named ones to other clients. A request is sent
//! when its future is first polled, so futures that are polled together share one round trip.

use std::pin::pin;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{FutureExt, SinkExt, TryStreamExt};
use postgres_types::{FromSql, IsNull, ToSql, Type};
use tokio_postgres::{Client, RowStream, SimpleQueryMessage};

use super::connect::Request;
use super::watch::Watch;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::fixed;

/// The server holds a whole message before it reads any of it, so COPY data goes in pieces of this
/// size.
const COPY_MESSAGE_BYTES: usize = 1 << 16;

/// A statement's parameters, each with its type.
pub(crate) type Params<'a> = [(&'a (dyn ToSql + Sync), Type)];

#[derive(Clone, Copy)]
pub(crate) struct Connection<'a> {
    client: &'a Client,
    /// `None` in a caller's transaction, where we have no way to a second connection.
    watch: Option<&'a Watch>,
}

/// One row of an answer.
pub(crate) struct Row(pub(super) tokio_postgres::Row);

/// What a statement has returned.
pub(crate) struct Reply {
    pub rows: Vec<Row>,
    /// The count in its command tag.
    pub count: u64,
}

/// Tells one connection from all others, by the secret that the server gave it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ConnectionId(pub(super) Request);

impl<'a> Connection<'a> {
    pub(super) fn of(client: &'a Client) -> Self {
        Self {
            client,
            watch: None,
        }
    }

    pub(super) fn watched(client: &'a Client, watch: &'a Watch) -> Self {
        let watch = Some(watch);
        Self { client, watch }
    }

    pub(super) fn client(self) -> &'a Client {
        self.client
    }

    /// It takes no round trip.
    pub async fn id(self) -> Option<ConnectionId> {
        Request::of(self.client).await.map(ConnectionId)
    }

    /// Goes before a statement that keeps others out of a table. From there on, a transaction of
    /// our own is soon ended if its client hangs.
    pub async fn expect_table_lock(self) -> Result<()> {
        let Some(limit) = self.watch.and_then(Watch::note_table_lock) else {
            return Ok(());
        };
        let milliseconds = limit.as_millis().to_string();
        let params = [(&milliseconds as _, Type::TEXT)];
        self.query(fixed!("session/idle_limit.sql"), &params)
            .await?;
        Ok(())
    }

    /// Goes before such a lock if a COPY is to follow it. The sessions that the lock holds up may
    /// take a pooler's last connections, so the COPY's guard must have its own by then.
    pub async fn expect_copy_under_lock(self) {
        if let Some(watch) = self.watch {
            watch.post_guard().await;
        }
    }

    /// Every request goes through here, so that none waits for ever on a silent connection.
    pub(super) async fn answer<T>(
        self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let request = pin!(request);
        match self.watch {
            Some(watch) => watch.answer(request).await,
            None => Ok(request.await?),
        }
    }

    fn note_progress(self) {
        if let Some(watch) = self.watch {
            watch.note_progress();
        }
    }

    /// Runs one or more statements of our own, and ignores what they return.
    pub async fn command(self, sql: &str) -> Result<()> {
        self.answer(self.client.batch_execute(sql)).await
    }

    /// Sends the same, and waits for no answer. It is for code that cannot wait, as in `Drop`.
    pub fn command_unheard(self, sql: &str) {
        drop(self.client.batch_execute(sql).now_or_never());
    }

    /// Runs one statement, and returns both its rows and its count.
    pub async fn run(self, sql: &str, params: &Params<'_>) -> Result<Reply> {
        let request = async {
            let rows = self.client.query_typed_raw(sql, params.to_vec()).await?;
            self.read(rows).await
        };
        self.answer(request).await
    }

    pub(super) async fn read(self, stream: RowStream) -> Result<Reply, tokio_postgres::Error> {
        let mut stream = pin!(stream);
        let mut rows = Vec::new();
        while let Some(row) = stream.try_next().await? {
            self.note_progress();
            rows.push(Row(row));
        }
        let count = stream.rows_affected().unwrap_or_default();
        Ok(Reply { rows, count })
    }

    /// Runs one statement, and returns the count in its command tag.
    pub async fn execute(self, sql: &str, params: &Params<'_>) -> Result<u64> {
        self.answer(self.client.execute_typed(sql, params)).await
    }

    /// The same with a user's parameters. Only the server can say what types they have. The driver
    /// asks it with a named statement, which it closes before the transaction ends.
    pub async fn execute_untyped(self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<u64> {
        if params.is_empty() {
            return self.execute(sql, &[]).await;
        }
        self.answer(self.client.execute(sql, params)).await
    }

    /// The query must select only built-in types. For any other, the driver runs named lookups of
    /// its own.
    pub async fn query(self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        Ok(self.run(sql, params).await?.rows)
    }

    pub async fn query_one(self, sql: &str, params: &Params<'_>) -> Result<Row> {
        let request = self.client.query_typed_one(sql, params);
        Ok(Row(self.answer(request).await?))
    }

    pub async fn query_opt(self, sql: &str, params: &Params<'_>) -> Result<Option<Row>> {
        let request = self.client.query_typed_opt(sql, params);
        Ok(self.answer(request).await?.map(Row))
    }

    /// A query's values as the server prints them, whatever their types.
    pub async fn query_text(self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let mut rows = Vec::new();
        for message in self.answer(self.client.simple_query(sql)).await? {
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
        self.before_copy().await;
        let mut sink = pin!(self.answer(self.client.copy_in::<_, Bytes>(sql)).await?);
        for start in (0..data.len()).step_by(COPY_MESSAGE_BYTES) {
            let end = data.len().min(start + COPY_MESSAGE_BYTES);
            self.answer(sink.feed(data.slice(start..end))).await?;
        }
        self.answer(sink.finish()).await
    }

    /// Runs `COPY ... TO STDOUT`, and returns all its data.
    pub async fn copy_out(self, sql: &str) -> Result<Bytes> {
        self.before_copy().await;
        let request = async {
            let mut rows = pin!(self.client.copy_out(sql).await?);
            let mut data = BytesMut::new();
            while let Some(row) = rows.try_next().await? {
                self.note_progress();
                data.put(row);
            }
            Ok(data.freeze())
        };
        self.answer(request).await
    }

    async fn before_copy(self) {
        if let Some(watch) = self.watch {
            watch.before_copy().await;
        }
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
