//! Converts rows from their own types to the table's, on the server.

use crate::error::{ErrorKind, Result};
use crate::execute::session::Session;
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::staging::Staging;
use crate::source::shown;
use crate::sql::{Do, Misfit};
use crate::syntax::name::Literal;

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
    let place = find_misfit(session, write, staging, origins).await;
    let error = error.advise(
        ErrorKind::InvalidInput,
        "Correct the value, or widen the column",
    );
    Err(error.at(place
        .as_deref()
        .unwrap_or("a value does not fit its column")))
}

/// INSERT does not say which row it failed on, so the server goes through them again, one by one.
async fn find_misfit(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    origins: &RowOrigins,
) -> Option<String> {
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
    let place = origins.name(words.next()?.parse().ok()?);
    let position: usize = words.next()?.parse().ok()?;
    let column = write.columns.input.get(position - 1)?;
    let value = words.next().map_or("NULL".to_owned(), shown);
    Some(format!(
        "{place}, column {}: {value} does not fit {}",
        column.name, column.ty.name
    ))
}
