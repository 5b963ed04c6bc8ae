//! Direct COPY into the partitions that exist, where the mode needs no look at its rows.
//!
//! COPY fills pages in bulk, which INSERT cannot, and the rows are written once instead of twice.
//! The old rows must then go first. The predicate becomes the COPY's WHERE, so a row outside it
//! shows in the COPY's count.

use crate::error::Result;
use crate::plan::changes::Changes;
use crate::plan::dml::counter::{Counter, Reach};
use crate::plan::dml::slice::Slice;
use crate::plan::dml::{insert, replace};
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::rules::Deletes;
use crate::plan::sharing;
use crate::plan::step::{Effect, Step};
use crate::report::Method;
use crate::source::feed::CopyFormat;
use crate::sql::{CopyIn, Delete};
use crate::syntax::name::{Ident, TableName, listed};

#[derive(askama::Template)]
#[template(path = "bulk/explain.sql")]
struct Explain<'a> {
    statement: &'a str,
}

/// Runs before the source is read.
pub(crate) fn clear_scope<'a>(
    write: &'a LogicalWrite<'a>,
    locked: &'a LockedTable,
) -> Program<'a, Changes> {
    if write.rules.deletes != Deletes::Scope {
        return Program::ready(Changes::default());
    }
    replace::delete_scope(
        Counter {
            write,
            locked,
            routes: Some(&[]),
        },
        &[],
    )
}

/// What must come before the first COPY of the rows on `route`, given the routes that were opened
/// `earlier`.
pub(crate) fn open<'a>(
    write: &'a LogicalWrite<'a>,
    locked: &'a LockedTable,
    staging: &TableName,
    route: &Route,
    earlier: &[Route],
) -> Result<Program<'a, Changes>> {
    let table = &locked.table;
    let mut program = sharing::lock_partitions(locked, route.nodes.iter().copied());
    if earlier.is_empty() {
        // A COPY that is refused before it starts would cost the connection. An INSERT is refused
        // for the same reasons, and fires no trigger if it is only explained.
        let insert = &insert::sql(write, &staging.into(), &[]);
        let purpose = "see that rows may be inserted";
        let step = Step::new(purpose, Explain { statement: insert }, Effect::Inspect);
        program = program.then(Program::query(step, (), |_| Ok(())));
    }
    if write.rules.deletes != Deletes::Groups {
        return Ok(program.map(|()| Changes::default()));
    }

    // Several routes can lead into one range. A second DELETE would take the rows that were copied
    // after the first.
    if earlier.iter().any(|other| other.nodes == route.nodes) {
        return Ok(program.map(|()| Changes::default()));
    }
    let condition = Slice::of(table, route.nodes[0], &route.values)?.condition(table);
    let sql = Delete {
        table: &table.name,
        condition: Some(&condition),
    };
    let counter = Counter {
        write,
        locked,
        routes: Some(&[]),
    };
    Ok(program.then(replace::delete(
        counter,
        sql,
        &table.name.name,
        Reach::Routes,
    )))
}

/// The positions among the input's columns of those to sort each COPY by.
pub(crate) fn sort_columns(write: &LogicalWrite<'_>, locked: &LockedTable) -> Vec<usize> {
    let position = |column| write.columns.stored.iter().position(|name| name == column);
    insert::index_order(write, &locked.table)
        .iter()
        .filter_map(position)
        .collect()
}

/// A COPY of streamed rows into `table`, for a partition that takes this `method`.
pub(crate) fn statement(
    write: &LogicalWrite<'_>,
    table: &TableName,
    columns: &[Ident],
    method: Method,
    format: CopyFormat,
) -> String {
    // A table that the write makes is checked as a load table is.
    let is_direct = method == Method::Copy && !write.creates();
    let copy = CopyIn {
        table,
        columns,
        binary: format == CopyFormat::Binary,
        freeze: method == Method::Swap,
        condition: write.scope.as_ref().filter(|_| is_direct),
    };
    copy.to_string()
}

/// How a plan lists the COPYs of the streamed rows on `route`, of which `sql` is one.
pub(crate) fn step(locked: &LockedTable, route: &Route, sql: String) -> Step {
    let keys = locked.table.tree.keys.iter().zip(&route.values);
    let values: Vec<String> = keys
        .map(|(key, value)| format!("{} = {}", key.label(), value.as_deref().unwrap_or("NULL")))
        .collect();
    let purpose = if values.is_empty() {
        "copy the rows".to_owned()
    } else {
        format!("copy the rows for {}", listed(values))
    };
    Step::new(purpose, sql, Effect::Write)
}
