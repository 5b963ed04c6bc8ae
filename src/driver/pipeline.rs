//! Sends BEGIN and the statements of a short transaction without waiting between them.

use deadpool_postgres::Object;
use postgres_types::Type;
use tokio_postgres::Statement as Prepared;

use super::connect::Request;
use super::connection::{Connection, Params, Row};
use super::pool::{Backend, Lease};
use crate::error::Result;
use crate::sql::fixed;

/// SQL that returns one row, with its parameters.
type Statement<'a> = (&'a str, &'a Params<'a>);

impl Lease {
    /// Begins a transaction, and runs `opening` and then `work` in it. Returns the row of each.
    ///
    /// The statements are prepared once for each connection, unless a pooler could hand them to
    /// another client.
    pub async fn begin_with(
        &mut self,
        opening: Statement<'_>,
        work: Statement<'_>,
    ) -> Result<(Backend, [Row; 2])> {
        let request = Request::of(self.client()).await;
        let known = request.and_then(|request| self.pool().direct.get(&request));
        let begins_early = known.is_none();
        let (backend, transaction) = match known {
            Some(backend) => (backend, None),
            // Behind a pooler, a statement can be cancelled only by the process and the transaction
            // that run it.
            None => {
                let connection = self.connection();
                let identify = Backend::identify(connection);
                let ((), (backend, id)) = tokio::try_join!(biased; begin(connection), identify)?;
                (backend, Some(id))
            }
        };
        self.note_transaction(backend.clone(), transaction);
        let direct = request.filter(|request| request.pid() == backend.pid);
        if begins_early && let Some(request) = direct {
            self.pool().direct.insert(request, backend.clone());
        }

        let client = self.object();
        let may_prepare = direct.is_some();
        let prepared = prepare(client, opening, may_prepare).await?;
        let beginning = async {
            if begins_early {
                Ok(())
            } else {
                begin(Connection(client)).await
            }
        };
        // Preparing `work` may lock the table, and so comes after the locks of `opening`.
        let working = async { run(client, work, prepare(client, work, may_prepare).await?).await };
        let (began, opened, worked) =
            tokio::join!(biased; beginning, run(client, opening, prepared), working);
        began?;
        Ok((backend, [opened?, worked?]))
    }
}

async fn begin(connection: Connection<'_>) -> Result<()> {
    connection.command(fixed!("session/begin.sql")).await
}

async fn prepare(
    client: &Object,
    (sql, params): Statement<'_>,
    may_prepare: bool,
) -> Result<Option<Prepared>> {
    if !may_prepare {
        return Ok(None);
    }
    let types: Vec<Type> = params.iter().map(|(_, ty)| ty.clone()).collect();
    Ok(Some(client.prepare_typed_cached(sql, &types).await?))
}

async fn run(
    client: &Object,
    (sql, params): Statement<'_>,
    prepared: Option<Prepared>,
) -> Result<Row> {
    let Some(prepared) = prepared else {
        return Connection(client).query_one(sql, params).await;
    };
    let values: Vec<_> = params.iter().map(|(value, _)| *value).collect();
    Ok(Row(client.query_one(&prepared, &values).await?))
}
