//! Keeps statements prepared, on the connections where no pooler could hand them to another client.

use std::sync::{Arc, LazyLock};

use postgres_types::Type;
use quick_cache::sync::Cache;
use tokio_postgres::Statement;

use super::connection::Connection;
use super::native::ConnectionId;
use super::params::Params;
use super::row::{Reply, Row};
use crate::error::{Error, Result};
use crate::sql::fixed;

const MOST_CONNECTIONS: usize = 1024;
const MOST_STATEMENTS: usize = 256;

/// A caller's connection has no pool of ours to be remembered in, so this is the whole program's.
static DIRECT: LazyLock<Cache<ConnectionId, Arc<Statements>>> =
    LazyLock::new(|| Cache::new(MOST_CONNECTIONS));

/// The statements that are prepared on one connection. One that is evicted is closed.
pub(crate) struct Statements(Cache<String, Statement>);

impl ConnectionId {
    /// Says which server process has answered. A pooler makes up another id for its clients.
    pub fn note_process(self, pid: i32) {
        if self.0.pid() == pid && DIRECT.get(&self).is_none() {
            DIRECT.insert(self, Arc::new(Statements(Cache::new(MOST_STATEMENTS))));
        }
    }

    /// `None` unless the connection is known to have no pooler in between.
    pub fn statements(self) -> Option<Arc<Statements>> {
        DIRECT.get(&self)
    }
}

impl Statements {
    /// Runs a statement that is likely to come again. The first time it is sent unnamed, and is
    /// prepared in the same round trip.
    pub async fn run(
        &self,
        connection: Connection<'_>,
        sql: &str,
        params: &Params<'_>,
    ) -> Result<Reply> {
        let Some(connection) = connection.native() else {
            return Box::pin(connection.run(sql, params)).await;
        };
        let types = || params.iter().map(|(_, ty)| ty);
        let has_types = |kept: &Statement| {
            let kept = kept.params().iter().map(Type::oid);
            kept.eq(types().map(Type::oid))
        };
        let client = connection.client();
        if let Some(statement) = self.0.get(sql).filter(has_types) {
            let values = params.iter().map(|(value, _)| *value);
            let request = async {
                let rows = client.query_raw(&statement, values).await?;
                connection.read(rows).await
            };
            let reply = connection.answer(request).await;
            if reply.as_ref().is_err_and(is_outdated) {
                self.0.clear();
            }
            return reply;
        }
        let types: Vec<Type> = types().cloned().collect();
        let (reply, prepared) = tokio::join!(
            biased;
            Box::pin(connection.run(sql, params)),
            Box::pin(connection.answer(client.prepare_typed(sql, &types)))
        );
        let reply = reply?;
        // A later statement of the round trip may have failed before the types were looked up.
        if let Ok(statement) = prepared {
            self.0.insert(sql.to_owned(), statement);
        }
        Ok(reply)
    }
}

impl Connection<'_> {
    /// Runs a statement that comes again and again, and keeps it prepared if it may. If the error
    /// [`is_outdated`], roll back and call this once more.
    pub async fn query_kept(self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        match self.statements().await {
            Some(statements) => Ok(statements.run(self, sql, params).await?.rows),
            None => self.query(sql, params).await,
        }
    }

    /// The same for a catalog query, which takes far longer to plan than to run. It must be in a
    /// transaction, and is never outdated.
    pub async fn query_planned(self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        let statements = self.statements().await;
        if statements.is_some_and(|statements| statements.0.contains_key(sql)) {
            // Left to itself, Postgres may plan it anew for ever. The one plan must also suit a
            // catalog that has grown since, so it takes indexes. The savepoint undoes those
            // settings, and saves the transaction if the user has deallocated the statement.
            let (begun, rows, ended) = tokio::join!(
                biased;
                self.command(fixed!("session/keep_plan.sql")),
                self.query_kept(sql, params),
                self.command(fixed!("session/end_keep_plan.sql"))
            );
            begun?;
            if !rows.as_ref().is_err_and(is_outdated) {
                return rows.and_then(|rows| ended.map(|()| rows));
            }
            ended?;
        }
        self.query_kept(sql, params).await
    }

    async fn statements(self) -> Option<Arc<Statements>> {
        self.id().await?.statements()
    }
}

/// Whether the statement was deallocated, or would now return other types.
pub(crate) fn is_outdated(error: &Error) -> bool {
    matches!(error.code(), "26000" | "0A000")
}
