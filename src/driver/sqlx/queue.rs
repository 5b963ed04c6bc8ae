//! The requests that a write makes of a sqlx connection.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use postgres_types::{ToSql, Type};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Either, Executor, PgConnection, Row as _, Statement as _};
use tokio::sync::{mpsc, oneshot};

use super::errors::ours;
use super::{copy, values};
use crate::driver::params::Params;
use crate::driver::row::{Reply, Row};
use crate::error::{Error, ErrorKind, Result};

pub(super) type Request = Box<dyn FnOnce(&mut PgConnection) -> BoxFuture<'_, ()> + Send>;

/// Requests run in the order in which their futures are first polled, even if these are dropped.
pub(crate) struct Queue(pub(super) mpsc::UnboundedSender<Request>);

impl Queue {
    /// Queues the request at once. The future only waits for its answer.
    fn send<T, F>(&self, request: F) -> impl Future<Output = Result<T>>
    where
        T: Send + 'static,
        F: FnOnce(&mut PgConnection) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        // If the request is lost, so is `reply`, which the future then reports.
        drop(self.0.send(Box::new(move |connection| {
            request(connection)
                .map(|result| drop(reply.send(result)))
                .boxed()
        })));
        answer.map(|answer| match answer {
            Ok(result) => result.map_err(ours),
            Err(_) => Err(Error::new(ErrorKind::Connection, "connection closed")),
        })
    }

    pub fn command(&self, sql: &str) -> impl Future<Output = Result<()>> {
        let sql = sql.to_owned();
        self.send(|connection| async move { connection.execute(&*sql).await.map(drop) }.boxed())
    }

    pub fn command_unheard(&self, sql: &str) {
        drop(self.command(sql));
    }

    pub async fn run(&self, sql: &str, params: &Params<'_>) -> Result<Reply> {
        let sql = sql.to_owned();
        let arguments = values::encode(params)?;
        self.send(|connection| run(connection, sql, arguments).boxed())
            .await
    }

    /// sqlx tells the types only of a statement that it keeps in its cache.
    pub async fn execute_untyped(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<u64> {
        let asked = sql.to_owned();
        let types = self
            .send(|connection| parameter_types(connection, asked).boxed())
            .await?;
        if types.len() != values.len() {
            return Err(Error::invalid_options(format!(
                "expected {} parameters but got {}",
                types.len(),
                values.len()
            )));
        }
        let params: Vec<_> = values.iter().copied().zip(types).collect();
        Ok(self.run(sql, &params).await?.count)
    }

    pub async fn query_text(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let sql = sql.to_owned();
        let rows = self
            .send(|connection| async move { connection.fetch_all(&*sql).await }.boxed())
            .await?;
        let texts = |row: &PgRow| {
            let text = |at| row.try_get_unchecked(at).map_err(ours);
            (0..row.len()).map(text).collect()
        };
        rows.iter().map(texts).collect()
    }

    pub async fn copy_in(&self, sql: &str, data: &Bytes) -> Result<u64> {
        let sql = sql.to_owned();
        let data = data.clone();
        self.send(|connection| async move { copy::copy_in(connection, &sql, &data).await }.boxed())
            .await
    }

    pub async fn copy_out(&self, sql: &str) -> Result<Bytes> {
        let sql = sql.to_owned();
        self.send(|connection| async move { copy::copy_out(connection, &sql).await }.boxed())
            .await
    }
}

async fn run(
    connection: &mut PgConnection,
    sql: String,
    arguments: PgArguments,
) -> sqlx::Result<Reply> {
    let query = sqlx::query_with(&sql, arguments).persistent(false);
    let mut answers = connection.fetch_many(query);
    let mut rows = Vec::new();
    let mut count = 0;
    while let Some(answer) = answers.try_next().await? {
        match answer {
            Either::Left(done) => count = done.rows_affected(),
            Either::Right(row) => rows.push(Row::Sqlx(row)),
        }
    }
    Ok(Reply { rows, count })
}

async fn parameter_types(connection: &mut PgConnection, sql: String) -> sqlx::Result<Vec<Type>> {
    let statement = connection.prepare(&sql).await?;
    let types = statement.parameters().and_then(Either::left);
    Ok(types.into_iter().flatten().map(values::type_of).collect())
}
