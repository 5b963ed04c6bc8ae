//! Has the server convert rows one by one, so that it can go on past those that fail.

use bytes::Bytes;

use crate::error::Result;
use crate::execute::session::Session;
use crate::plan::logical::LogicalWrite;
use crate::plan::rejects::{self, Fault};
use crate::plan::staging::{Staging, TemporaryTable};
use crate::sql::rejects::{ReadFaults, Sieve};
use crate::sql::{CopyIn, Do, Expr, Truncate};
use crate::syntax::name::{Ident, Literal, TableName};
use crate::table::Column;

const SAVEPOINT: &str = "pgwright_convert";

/// Takes the rows from the raw table to the staging table, if there is a raw table. The rows that fail
/// leave both.
pub(in crate::execute::ingest) async fn convert(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
) -> Result<Vec<Fault>> {
    let Some(step) = staging.convert() else {
        return Ok(Vec::new());
    };
    session.savepoint(SAVEPOINT).await?;
    match session.connection.execute(&step.sql, &[]).await {
        Ok(_) => return session.release(SAVEPOINT).await.map(|()| Vec::new()),
        Err(error) if error.in_class("22") || error.in_class("23") => {
            session.undo(SAVEPOINT).await?
        }
        Err(error) => return Err(error),
    }
    let columns = write.columns.derivations();
    // A derived value may depend on the other rows, so the good ones are converted together.
    let tables = (staging.entry(), &staging.table.name);
    let faults = sieve(session, write, tables, columns, false).await?;
    if faults.len() as u64 <= rejects::most(write.load, None) {
        session.connection.execute(&step.sql, &[]).await?;
    }
    Ok(faults)
}

/// Stages numbered rows in COPY's text format, of which many may be bad.
pub(super) async fn stage_doubtful(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    rows: Bytes,
) -> Result<Vec<Fault>> {
    let connection = session.connection;
    let sent = write.columns.sent();
    let as_text = |column: &Column| Column::assumed(column.name.clone(), "text");
    let doubtful = TemporaryTable::for_rows("doubtful", &Vec::from_iter(sent.iter().map(as_text)));
    let table = &doubtful.name;
    connection.execute(doubtful.create("").sql(), &[]).await?;
    let copy = CopyIn {
        table,
        columns: &[],
        binary: false,
        freeze: false,
        condition: None,
    };
    connection.copy_in(&copy.to_string(), &rows).await?;
    let columns = sent.iter().map(|column| (&column.name, None));
    let faults = sieve(session, write, (table, staging.entry()), columns, true).await?;
    connection
        .execute(&Truncate { table }.to_string(), &[])
        .await?;
    Ok(faults)
}

/// As [`Sieve`] says.
async fn sieve<'a>(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    (from, to): (&TableName, &TableName),
    columns: impl Iterator<Item = (&'a Ident, Option<&'a Expr>)>,
    inserts: bool,
) -> Result<Vec<Fault>> {
    let connection = session.connection;
    let definitions = ["number bigint", "reason text", "raw text"].map(Expr::word);
    let faults = TemporaryTable::new("faults", definitions.into());
    connection.execute(faults.create("").sql(), &[]).await?;
    let faults = &faults.name;
    let labelled = |(name, sql)| (name, Expr::literal(&format!("column {name}: ")), sql);
    let body = Sieve {
        from,
        to,
        faults,
        columns: &Vec::from_iter(columns.map(labelled)),
        limit: rejects::most(write.load, None) + 1,
        inserts,
    }
    .to_string();
    let body = Literal(&body);
    connection.command(&Do { body }.to_string()).await?;
    Fault::read_all(
        &connection
            .query(&ReadFaults { faults }.to_string(), &[])
            .await?,
    )
}
