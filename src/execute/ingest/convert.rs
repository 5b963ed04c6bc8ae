//! Converts rows from their own types to the table's, on the server.

use crate::error::{ErrorKind, Result};
use crate::execute::session::Session;
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::staging::Staging;
use crate::source::shown;
use crate::sql::{Do, Misfit};
use crate::syntax::name::Literal;
use crate::table::Column;

const SAVEPOINT: &str = "pgwright_convert";

/// Takes the rows from the raw table to the staging table, if there is a raw table.
pub(super) async fn convert(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    origins: &RowOrigins,
) -> Result<()> {
    let Some(step) = staging.convert() else {
        return Ok(());
    };
    session.savepoint(SAVEPOINT).await?;
    let Err(error) = session.connection.execute(&step.sql, &[]).await else {
        return session.release(SAVEPOINT).await;
    };
    if let Some(server) = error.server().filter(|server| server.code == "42804") {
        let message = format!(
            "{}, and Postgres has no assignment cast between them. Convert it in the source",
            server.message
        );
        return Err(error.restated(ErrorKind::SchemaMismatch, message));
    }
    if !error.in_class("22") && !error.in_class("23") {
        return Err(error);
    }
    let found = find_misfit(session, write, staging).await;
    let error = error.advise(
        ErrorKind::InvalidInput,
        "Correct the value, or widen the column",
    );
    let Some(BadValue { row, column, value }) = found else {
        return Err(error.at("a value does not fit its column"));
    };
    let error = origins.locate(error, row).in_column(column.name.as_str());
    Err(error.at(format_args!(
        "{}, column {}: {value} does not fit {}",
        origins.name(row),
        column.name,
        column.ty.name
    )))
}

struct BadValue<'a> {
    row: i64,
    column: &'a Column,
    /// As a message shows it.
    value: String,
}

/// INSERT does not say which row it failed on, so the server goes through them again, one by one.
async fn find_misfit<'a>(
    session: Session<'_>,
    write: &'a LogicalWrite<'_>,
    staging: &Staging,
) -> Option<BadValue<'a>> {
    let body = Misfit {
        staging: &staging.table.name,
        raw: staging.entry(),
        columns: &write.columns.input_names(),
    }
    .to_string();
    session.undo(SAVEPOINT).await.ok()?;
    let found = session
        .connection
        .command(
            &Do {
                body: Literal(&body),
            }
            .to_string(),
        )
        .await
        .err()?;
    let mut words = found.server()?.hint.as_ref()?.splitn(3, ' ');
    let row = words.next()?.parse().ok()?;
    let position: usize = words.next()?.parse().ok()?;
    let column = write.columns.input.get(position - 1)?;
    let value = words.next().map_or("NULL".to_owned(), shown);
    Some(BadValue { row, column, value })
}
