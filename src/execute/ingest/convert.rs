//! Converts rows from their own types to the table's, on the server.

use super::copied::Copied;
use super::rejects;
use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::execute::session::Session;
use crate::plan::conversion;
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::staging::Staging;
use crate::source::shown;
use crate::sql::{Do, Misfit, fixed};
use crate::syntax::name::Literal;
use crate::table::Column;

const SAVEPOINT: &str = "pgwright_convert";
const READ_ONLY: &str = "pgwright_read_only";
const REMEDY: &str = "Correct the value, or widen the column";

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
        let mismatch = &server.message;
        let message = message!(
            "{mismatch}, and Postgres has no assignment cast between them. Convert it in the \
             source, or cast it in {}",
            OptionName::Derive
        );
        return Err(error.restated(ErrorKind::SchemaMismatch, message));
    }
    if !error.in_class("22") && !error.in_class("23") {
        return Err(error);
    }
    let Some(BadValue { row, column, value }) = find_misfit(session, write, staging).await else {
        let error = error.advise(ErrorKind::InvalidInput, REMEDY);
        return Err(error.at("a value does not fit its column"));
    };
    let name = &column.name;
    let place = format!("{}, column {name}", origins.name(row));
    let error = origins.locate(error, row).in_column(name.as_str());
    if value.is_none() && write.columns.derivation(name).is_some() {
        let remedy = message!("Correct the row, or the SQL of {}", OptionName::Derive);
        return Err(error.advise(ErrorKind::InvalidInput, remedy).at(place));
    }
    let value = value.as_deref().map_or("NULL".to_owned(), shown);
    let error = error.advise(ErrorKind::InvalidInput, REMEDY);
    Err(error.at(format_args!(
        "{place}: {value} does not fit {}",
        column.ty.name
    )))
}

/// Converts the rows that were `copied`, with a warning for each column in which that has rounded a
/// value.
pub(super) async fn convert_and_compare(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    mut copied: Copied,
) -> Result<Copied> {
    let origins = &copied.rows.origins;
    if write.load.rejects.is_some() {
        copied
            .bad
            .faults
            .extend(rejects::convert(session, write, staging).await?);
    } else {
        convert(session, write, staging, origins).await?;
    }
    for rounding in conversion::roundings(write, staging.entry()) {
        let Column { name, ty, .. } = rounding.column;
        for row in session.connection.query(&rounding.query, &[]).await? {
            let number = row.get(0)?;
            let place = origins.name(number);
            let given = shown(row.get(1)?);
            if rounding.is_refused {
                let error = Error::input(message!(
                    "{place}, column {name}: {given} would lose its time of day in a key. End the \
                     SQL of {} in ::date, or give {}",
                    OptionName::Derive,
                    OptionName::Cast
                ));
                return Err(origins.locate(error, number).in_column(name.as_str()));
            }
            copied.warnings.push(format!(
                "{place}, column {name}: {given} is rounded to {} for {}, and others like it in \
                 the same way",
                shown(row.get(2)?),
                ty.name,
            ));
        }
    }
    Ok(copied)
}

/// Runs the user's SQL in `work`. If it is `wanted`, that SQL can change nothing, not even a
/// sequence.
pub(super) async fn read_only<T>(
    session: Session<'_>,
    wanted: bool,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    if !wanted {
        return work.await;
    }
    session.savepoint(READ_ONLY).await?;
    // This lasts until the savepoint is released.
    let setting = fixed!("session/read_only.sql");
    session.connection.command(setting).await?;
    let done = work.await?;
    session.release(READ_ONLY).await?;
    Ok(done)
}

struct BadValue<'a> {
    row: i64,
    column: &'a Column,
    /// `None` for NULL, and if it could not be derived.
    value: Option<String>,
}

/// INSERT does not say which row it failed on, so the server goes through them again, one by one.
async fn find_misfit<'a>(
    session: Session<'_>,
    write: &'a LogicalWrite<'_>,
    staging: &Staging,
) -> Option<BadValue<'a>> {
    let columns: Vec<_> = write.columns.derivations().collect();
    let body = Misfit {
        staging: &staging.table.name,
        raw: staging.entry(),
        columns: &columns,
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
    let value = words.next().map(str::to_owned);
    Some(BadValue { row, column, value })
}
