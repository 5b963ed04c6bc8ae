//! A connection through tokio-postgres.

use std::pin::{Pin, pin};

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::stream::Fuse;
use futures_util::{FutureExt, SinkExt, StreamExt, TryStreamExt};
use postgres_types::{ToSql, Type};
use tokio_postgres::{Client, CopyOutStream, RowStream, SimpleQueryMessage};

use super::connect::Request;
use super::params::{COPY_MESSAGE_BYTES, Params};
use super::row::{Reply, Row};
use super::watch::Watch;
use crate::error::Result;
use crate::sql::fixed;

/// About one packet.
const PROGRESS_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Native<'a> {
    client: &'a Client,
    /// `None` in a caller's transaction, where we have no way to a second connection.
    watch: Option<&'a Watch>,
}

/// Tells one connection from all others, by the secret that the server gave it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ConnectionId(pub(super) Request);

impl<'a> Native<'a> {
    pub fn of(client: &'a Client) -> Self {
        Self {
            client,
            watch: None,
        }
    }

    pub(super) fn watched(client: &'a Client, watch: &'a Watch) -> Self {
        let watch = Some(watch);
        Self { client, watch }
    }

    pub fn client(self) -> &'a Client {
        self.client
    }

    pub async fn id(self) -> Option<ConnectionId> {
        Request::of(self.client).await.map(ConnectionId)
    }

    pub async fn expect_table_lock(self) -> Result<()> {
        let Some(limit) = self.watch.and_then(Watch::note_table_lock) else {
            return Ok(());
        };
        let milliseconds = limit.as_millis().to_string();
        let params = [(&milliseconds as _, Type::TEXT)];
        self.run(fixed!("session/idle_limit.sql"), &params).await?;
        Ok(())
    }

    pub async fn expect_copy_under_lock(self) {
        if let Some(watch) = self.watch {
            watch.post_guard().await;
        }
    }

    /// Every request goes through here, so that none waits for ever on a silent connection.
    pub async fn answer<T>(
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

    pub async fn command(self, sql: &str) -> Result<()> {
        self.answer(self.client.batch_execute(sql)).await
    }

    pub fn command_unheard(self, sql: &str) {
        drop(self.client.batch_execute(sql).now_or_never());
    }

    pub async fn run(self, sql: &str, params: &Params<'_>) -> Result<Reply> {
        let request = async {
            let rows = self.client.query_typed_raw(sql, params.to_vec()).await?;
            self.read(rows).await
        };
        self.answer(request).await
    }

    pub async fn read(self, stream: RowStream) -> Result<Reply, tokio_postgres::Error> {
        let mut stream = pin!(stream);
        let mut rows = Vec::new();
        while let Some(row) = stream.try_next().await? {
            self.note_progress();
            rows.push(Row::Native(row));
        }
        let count = stream.rows_affected().unwrap_or_default();
        Ok(Reply { rows, count })
    }

    pub async fn execute(self, sql: &str, params: &Params<'_>) -> Result<u64> {
        self.answer(self.client.execute_typed(sql, params)).await
    }

    /// The driver asks for the types with a named statement, which it closes before the transaction
    /// ends.
    pub async fn execute_untyped(self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<u64> {
        self.answer(self.client.execute(sql, params)).await
    }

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

    pub async fn copy_in(self, sql: &str, data: &Bytes) -> Result<u64> {
        self.before_copy().await;
        let mut sink = pin!(self.answer(self.client.copy_in::<_, Bytes>(sql)).await?);
        for start in (0..data.len()).step_by(COPY_MESSAGE_BYTES) {
            let end = data.len().min(start + COPY_MESSAGE_BYTES);
            self.answer(sink.feed(data.slice(start..end))).await?;
        }
        self.answer(sink.finish()).await
    }

    pub async fn copy_out(self, sql: &str) -> Result<Bytes> {
        let mut rows = self.start_copy_out(sql).await?;
        rows.next(usize::MAX).await
    }

    /// Runs `COPY ... TO STDOUT`. The connection can do nothing else until all is read or dropped.
    pub async fn start_copy_out(self, sql: &str) -> Result<CopyOut<'a>> {
        self.before_copy().await;
        let rows = self.answer(self.client.copy_out(sql)).await?;
        Ok(CopyOut {
            connection: self,
            rows: Box::pin(rows.fuse()),
        })
    }

    async fn before_copy(self) {
        if let Some(watch) = self.watch {
            watch.before_copy().await;
        }
    }
}

/// The data of a COPY that is under way.
pub(crate) struct CopyOut<'a> {
    connection: Native<'a>,
    rows: Pin<Box<Fuse<CopyOutStream>>>,
}

impl CopyOut<'_> {
    /// Whole rows, until there are so many `bytes`. It is empty at the end.
    pub async fn next(&mut self, bytes: usize) -> Result<Bytes> {
        let connection = self.connection;
        let request = async {
            let mut data = BytesMut::new();
            let mut noted = 0;
            while data.len() < bytes
                && let Some(row) = self.rows.try_next().await?
            {
                data.put(row);
                // Reading the clock for each row would take as long as reading the row.
                if data.len() >= noted + PROGRESS_BYTES {
                    noted = data.len();
                    connection.note_progress();
                }
            }
            Ok(data.freeze())
        };
        connection.answer(request).await
    }
}
