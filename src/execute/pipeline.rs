//! Sends BEGIN and the statements of a short transaction without waiting between them.

use std::time::Duration;

use deadpool_postgres::Object;
use postgres_types::{ToSql, Type};
use tokio_postgres::{Client, Row, Statement as Prepared};

use super::lease::{Backend, Connections, Lease};
use super::transaction::OwnTransaction;
use crate::driver::connect::Request;
use crate::error::Result;
use crate::sql::fixed;

pub(super) type Statement<'a> = (&'a str, &'a [(&'a (dyn ToSql + Sync), Type)]);

/// Runs `opening`, which returns the transaction's id, and then `work`, which returns one row. After an error,
/// nothing is left open.
pub(super) async fn begin_with(
    connections: &Connections,
    patience: Duration,
    opening: Statement<'_>,
    work: Statement<'_>,
) -> Result<(OwnTransaction, Row)> {
    let mut lease = connections.lease().await?;
    match send(connections, &mut lease, [opening, work]).await {
        Ok((backend, [opened, row])) => Ok((
            OwnTransaction::of(connections, lease, backend, opened.try_get(0)?, patience),
            row,
        )),
        Err(error) => {
            if lease
                .client()
                .batch_execute(fixed!("session/rollback.sql"))
                .await
                .is_ok()
            {
                lease.give_back();
            }
            Err(error)
        }
    }
}

/// The statements are prepared once, unless a pooler could hand them to another client.
async fn send(
    connections: &Connections,
    lease: &mut Lease,
    statements: [Statement<'_>; 2],
) -> Result<(Backend, [Row; 2])> {
    let request = Request::of(lease.client()).await;
    let known = request.and_then(|request| connections.direct.get(&request));
    let begun = known.is_none();
    // Behind a pooler, a statement can be cancelled only by the process and the transaction that run it.
    let (backend, id) = match known {
        Some(backend) => (backend, String::new()),
        None => {
            tokio::try_join!(biased; begin(lease.client()), Backend::identify(lease.client()))?.1
        }
    };
    lease.running = Some((backend.pid, id));
    let direct = request.filter(|request| request.pid() == backend.pid);
    if let Some(request) = direct.filter(|_| begun) {
        connections.direct.insert(request, backend.clone());
    }

    let client = lease.client();
    let ([opening, work], direct) = (statements, direct.is_some());
    let prepared = prepare(client, opening, direct).await?;
    // The driver sends a request when it is first polled. Preparing `work` may lock the table, and so comes after our locks.
    let beginning = async { if begun { Ok(()) } else { begin(client).await } };
    let working = async { run(client, work, prepare(client, work, direct).await?).await };
    let (began, opened, worked) =
        tokio::join!(biased; beginning, run(client, opening, prepared), working);
    began?;
    Ok((backend, [opened?, worked?]))
}

async fn begin(client: &Client) -> Result<()> {
    Ok(client.batch_execute(fixed!("session/begin.sql")).await?)
}

async fn prepare(
    client: &Object,
    (sql, params): Statement<'_>,
    direct: bool,
) -> Result<Option<Prepared>> {
    let types: Vec<Type> = params.iter().map(|(_, ty)| ty.clone()).collect();
    Ok(if direct {
        Some(client.prepare_typed_cached(sql, &types).await?)
    } else {
        None
    })
}

async fn run(
    client: &Client,
    (sql, params): Statement<'_>,
    prepared: Option<Prepared>,
) -> Result<Row> {
    Ok(match prepared {
        Some(prepared) => {
            client
                .query_one(
                    &prepared,
                    &params.iter().map(|(value, _)| *value).collect::<Vec<_>>(),
                )
                .await?
        }
        None => client.query_typed_one(sql, params).await?,
    })
}
