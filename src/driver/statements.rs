//! Keeps statements prepared, on the connections where no pooler could hand them to another client.

use std::sync::{Arc, LazyLock};

use postgres_types::Type;
use quick_cache::sync::Cache;
use tokio_postgres::Statement;

use super::connection::Connection;
use super::native::ConnectionId;
use super::params::Params;
use super::row::Reply;
use crate::error::{Error, Result};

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

/// Whether the statement was deallocated, or would now return other types.
fn is_outdated(error: &Error) -> bool {
    matches!(error.code(), "26000" | "0A000")
}
