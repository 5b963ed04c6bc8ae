//! Sends BEGIN and the statements of a short transaction without waiting between them.

use std::pin::Pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, maybe_done};
use postgres_types::{ToSql, Type};
use tokio_postgres::Row;

use super::lease::{Connections, Lease};
use super::transaction::OwnTransaction;
use crate::connect::Request;
use crate::error::Result;
use crate::sql::fixed;

pub(super) type Statement<'a> = (&'a str, &'a [(&'a (dyn ToSql + Sync), Type)]);

/// Runs `opening`, whose row starts with the columns of `session/identity.sql`, and then `work`. Returns the
/// open transaction and the rows of `work`. After an error, nothing is left open.
pub(super) async fn begin_with(
    connections: &Connections,
    patience: Duration,
    opening: Statement<'_>,
    work: Statement<'_>,
) -> Result<(OwnTransaction, Vec<Row>)> {
    let mut lease = connections.lease().await?;
    match send(connections, &mut lease, [opening, work]).await {
        Ok(mut answers) => {
            let rows = answers.pop().unwrap_or_default();
            Ok((OwnTransaction::identified(connections, lease, &answers[0][0], patience)?, rows))
        }
        Err(error) => {
            if lease.client().batch_execute(fixed!("session/rollback.sql")).await.is_ok() {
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
) -> Result<Vec<Vec<Row>>> {
    let request = Request::of(lease.client()).await;
    let known = request.filter(|request| connections.direct.contains(request));
    let mut direct = known.is_some();
    if let Some(request) = known {
        lease.running = Some((request.pid(), String::new()));
    } else {
        // Behind a pooler, a statement can be cancelled only by the process and the transaction that run it.
        let client = lease.client();
        let ((), row) = tokio::try_join!(biased;
            client.batch_execute(fixed!("session/begin.sql")),
            client.query_typed_one(&crate::sql::IDENTIFY, &[]))?;
        let pid = row.try_get("pid")?;
        lease.running = Some((pid, row.try_get("id")?));
        if let Some(request) = request.filter(|request| request.pid() == pid) {
            connections.direct.insert(request, ());
            direct = true;
        }
    }
    let (client, mut sent) = (lease.client(), Vec::new());
    // The first poll sends a statement.
    let mut start = |answer| {
        let mut answer = maybe_done(answer);
        (&mut answer).now_or_never();
        sent.push(answer);
    };
    if known.is_some() {
        start(
            client.batch_execute(fixed!("session/begin.sql")).map(|done| done.map(|()| Vec::new())).boxed(),
        );
    }
    for (sql, params) in statements {
        let (values, types): (Vec<_>, Vec<_>) = params.iter().cloned().unzip();
        start(if direct {
            // Preparing may lock the table, which must come after the locks of the statement before.
            let statement = client.prepare_typed_cached(sql, &types).await?;
            async move { client.query(&statement, &values).await }.boxed()
        } else {
            client.query_typed(sql, params).boxed()
        });
    }
    join_all(&mut sent).await;
    let answers = sent.iter_mut().filter_map(|answer| Pin::new(answer).take_output());
    Ok(answers.collect::<Result<Vec<_>, _>>()?.split_off(usize::from(known.is_some())))
}
