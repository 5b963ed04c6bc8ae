//! Learns types from an empty temporary table, which is made and undone under a savepoint.

use postgres_types::ToSql;

use super::session::Session;
use crate::catalog::{self, Probed};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::{CreateTemporary, DescribeQuery, Expr};
use crate::syntax::name::TableName;
use crate::table::{Column, Constraint, Table};

const SAVEPOINT: &str = "pgwright_probe";

fn name() -> TableName {
    TableName::temporary("pgwright_probe")
}

/// The types that the server finds in these definitions.
pub(super) async fn types(session: Session<'_>, columns: &[Expr]) -> Result<Vec<Column>> {
    create(session, columns).await?;
    Ok(read(session, &[]).await?.columns)
}

/// All that the server makes of these definitions.
pub(super) async fn table(session: Session<'_>, columns: &[Expr]) -> Result<Table> {
    create(session, columns).await?;
    let found = catalog::look_up(session.connection, &(&name()).into(), false).await?;
    session.undo(SAVEPOINT).await?;
    found.table.ok_or_else(|| {
        Error::new(
            ErrorKind::Database,
            "a temporary table is gone as soon as it was made",
        )
    })
}

/// The constraints among these definitions.
pub(super) async fn constraints(session: Session<'_>, columns: &[Expr]) -> Result<Vec<Constraint>> {
    create(session, columns).await?;
    let constraints = catalog::constraints(session.connection, &name()).await?;
    session.undo(SAVEPOINT).await?;
    Ok(constraints)
}

/// Makes the probe table with the columns of a query, which does not run. [`read`] must follow.
pub(super) async fn create_like(
    session: Session<'_>,
    query: &Expr,
    params: &[&(dyn ToSql + Sync)],
) -> Result<()> {
    let describe = DescribeQuery {
        table: &name(),
        query,
    }
    .to_string();
    let describing = session.connection.execute_untyped(&describe, params);
    let described = session.after_savepoint(SAVEPOINT, describing).await?;
    undo_if_failed(session, described).await
}

/// Reads the probe table's columns, and undoes it.
pub(super) async fn read(session: Session<'_>, watched: &[u32]) -> Result<Probed> {
    let probed = catalog::read_probe(session.connection, &name(), watched).await?;
    session.undo(SAVEPOINT).await?;
    Ok(probed)
}

async fn create(session: Session<'_>, columns: &[Expr]) -> Result<()> {
    let create = CreateTemporary {
        table: &name(),
        columns,
    }
    .to_string();
    let creating = session.connection.execute(&create, &[]);
    let created = session.after_savepoint(SAVEPOINT, creating).await?;
    undo_if_failed(session, created).await
}

/// After SQL that the server could not parse, the caller may try other types.
async fn undo_if_failed(session: Session<'_>, outcome: Result<u64>) -> Result<()> {
    let Err(error) = outcome else {
        return Ok(());
    };
    if error.server().is_some() {
        // If this fails too, the next statement says so. The first error says more.
        let _ = session.undo(SAVEPOINT).await;
    }
    Err(error)
}
