//! Widens a table's columns before the rows are read, and sees which indexes it has.

use std::sync::Arc;

use super::runner::Runner;
use super::session::Session;
use super::{probe, progress};
use crate::catalog;
use crate::error::{ErrorKind, OptionName, Result, message};
use crate::plan::columns::ColumnBinder;
use crate::plan::failure::Failure;
use crate::plan::program::Program;
use crate::plan::widening;
use crate::request::load::Load;
use crate::source::Input;
use crate::sql::Expr;
use crate::syntax::name::Ident;
use crate::table::{CatalogSnapshot, Column, Table};

const SAVEPOINT: &str = "pgwright_indexes";

/// The columns of each index that could stand in for one of the load's.
pub(super) async fn existing_indexes(
    session: Session<'_>,
    load: &Load,
    kept: Option<&Table>,
) -> Result<Vec<Vec<Ident>>> {
    let Some(table) = kept.filter(|_| !load.target.indexes.is_empty()) else {
        return Ok(Vec::new());
    };
    // Printing an index locks its table, which must not be held while the write waits for its turn.
    session.savepoint(SAVEPOINT).await?;
    let indexes = catalog::indexes(session.connection, table).await?;
    session.undo(SAVEPOINT).await?;
    Ok(indexes
        .into_iter()
        .filter_map(|index| index.columns)
        .collect())
}

/// The table's columns that are too small for the source, each with its wider type.
pub(super) async fn wider_columns(
    session: Session<'_>,
    binder: &ColumnBinder<'_>,
    input: &mut Input<'_>,
) -> Result<Vec<Column>> {
    let mut measured = Vec::new();
    if let (Input::Feed(feed), Some(types)) = (input, binder.types_to_measure()) {
        progress::phase("measure the values");
        measured = feed.measure(types).await?;
    }
    let too_small = binder.too_small(&measured);
    if too_small.is_empty() {
        return Ok(Vec::new());
    }
    let define = |(column, ty): &(Column, String)| {
        let ty = Expr::trusted(ty).collate(column.traits.collation.as_deref());
        Expr::from(&column.name).then(&ty)
    };
    probe::types(session, &Vec::from_iter(too_small.iter().map(define))).await
}

/// Gives the table the `wider` columns. Returns the catalog as it then is, or for a plan would be.
pub(super) async fn widen(
    runner: &mut Runner<'_>,
    load: &Load,
    catalog: &CatalogSnapshot,
    table: &Table,
    wider: &[Column],
) -> Result<Arc<CatalogSnapshot>, Failure> {
    runner.expect_copy_under_lock().await;
    let program = Program::of(widening::widen(table, wider)).map_failure(|failure| match failure {
        // A view, a policy, a partition key or a generated column depends on the type.
        Failure::Fatal(error) if matches!(error.code(), "0A000" | "42P16") => {
            let remedy = message!(
                "{} cannot widen it, so alter it yourself",
                OptionName::WidenColumns
            );
            Failure::Fatal(error.advise(ErrorKind::UnsupportedTarget, remedy))
        }
        failure => failure,
    });
    runner.send(program).await?;
    if let Some(now) = runner.look_again(&load.target).await? {
        return Ok(now);
    }
    let mut table = table.clone();
    for column in &mut table.columns {
        if let Some(wide) = wider.iter().find(|wide| wide.name == column.name) {
            column.ty = wide.ty.clone();
            column.traits.bare_name.clone_from(&wide.traits.bare_name);
        }
    }
    Ok(Arc::new(CatalogSnapshot {
        table: Some(table),
        ..catalog.clone()
    }))
}
