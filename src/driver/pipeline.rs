//! Sends BEGIN and the statements of a short transaction without waiting between them.

use postgres_types::Type;
use tokio_postgres::Statement as Prepared;

use super::backend::Running;
use super::connection::{Params, Row};
use super::lease::Lease;
use super::pool::Pool;
use crate::error::Result;
use crate::sql::fixed;

/// SQL that returns one row, with its parameters.
type Statement<'a> = (&'a str, &'a Params<'a>);

impl Pool {
    /// Begins a transaction, and runs `opening` and then `work` in it. The row of `opening` starts
    /// with the transaction's id. Returns the row of `work`.
    ///
    /// The statements are prepared once for each connection, unless a pooler could hand them to
    /// another client.
    pub async fn begin_with(
        &self,
        lease: &Lease,
        opening: Statement<'_>,
        work: Statement<'_>,
    ) -> Result<(Running, Row)> {
        let request = lease.second().first;
        let known = request.and_then(|request| self.direct.get(&request));
        let begins_early = known.is_none();
        let running = match known {
            Some(backend) => Running {
                backend,
                id: None,
                may_be_shared: false,
            },
            // Behind a pooler, a statement can be cancelled only by the process and the transaction
            // that run it.
            None => {
                let identify = lease.identify(self.checks_sockets());
                tokio::try_join!(biased; begin(lease), identify)?.1
            }
        };
        lease.note_transaction(running.clone());
        let direct = request.filter(|request| request.pid() == running.backend.pid);
        if begins_early && let Some(request) = direct {
            self.direct.insert(request, running.backend.clone());
        }

        let may_prepare = direct.is_some();
        let prepared = prepare(lease, opening, may_prepare).await?;
        let beginning = async {
            if begins_early {
                Ok(())
            } else {
                begin(lease).await
            }
        };
        // Preparing `work` may lock the table, and so comes after the locks of `opening`.
        let working = async { run(lease, work, prepare(lease, work, may_prepare).await?).await };
        let (began, opened, worked) =
            tokio::join!(biased; beginning, run(lease, opening, prepared), working);
        began?;
        let id = opened?.get(0)?;
        Ok((Running { id, ..running }, worked?))
    }
}

async fn begin(lease: &Lease) -> Result<()> {
    let connection = lease.connection();
    connection.command(fixed!("session/begin.sql")).await
}

async fn prepare(
    lease: &Lease,
    (sql, params): Statement<'_>,
    may_prepare: bool,
) -> Result<Option<Prepared>> {
    if !may_prepare {
        return Ok(None);
    }
    let types: Vec<Type> = params.iter().map(|(_, ty)| ty.clone()).collect();
    let request = lease.object().prepare_typed_cached(sql, &types);
    Ok(Some(lease.connection().answer(request).await?))
}

async fn run(
    lease: &Lease,
    (sql, params): Statement<'_>,
    prepared: Option<Prepared>,
) -> Result<Row> {
    let Some(prepared) = prepared else {
        return lease.connection().query_one(sql, params).await;
    };
    let values: Vec<_> = params.iter().map(|(value, _)| *value).collect();
    let request = lease.object().query_one(&prepared, &values);
    Ok(Row(lease.connection().answer(request).await?))
}
