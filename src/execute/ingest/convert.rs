//! Converts rows from their own types to the table's, on the server.

use crate::error::{ErrorKind, OptionName, Result, message};
use crate::execute::session::Session;
use crate::plan::conversion;
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::staging::Staging;
use crate::source::shown;
use crate::sql::{Do, Misfit};
use crate::syntax::name::Literal;
use crate::table::Column;

const SAVEPOINT: &str = "pgwright_convert";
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

/// A warning for each column in which the conversion has rounded a value.
pub(super) async fn warn_of_rounding(
    session: Session<'_>,
    write: &LogicalWrite<'_>,
    staging: &Staging,
    origins: &RowOrigins,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (column, query) in conversion::roundings(write, staging.entry()) {
        for row in session.connection.query(&query, &[]).await? {
            warnings.push(format!(
                "{}, column {}: {} is rounded to {} for {}, and others like it in the same way",
                origins.name(row.get(0)?),
                column.name,
                shown(row.get(1)?),
                shown(row.get(2)?),
                column.ty.name,
            ));
        }
    }
    Ok(warnings)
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
    let names = write.columns.input.iter().map(|column| &column.name);
    let columns: Vec<_> = names
        .map(|name| (name, write.columns.derivation(name)))
        .collect();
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
