//! Finds the partitions that the rows go to, and makes those that are missing.

use super::ingest::{Bound, Ingested, Rows, join_creators};
use super::runner::Runner;
use crate::error::ErrorKind;
use crate::plan::context::Task;
use crate::plan::dml::operands::Classified;
use crate::plan::failure::Failure;
use crate::plan::locked::{LockedTable, Sharing, TableLock};
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::partitions::{create, grow, names};
use crate::plan::program::Program;
use crate::plan::routing::{self, Route};
use crate::plan::{bound, partners, sharing};
use crate::syntax::name::TableName;
use crate::table::{Detaching, Table};

/// The routes of the rows. `None` if there is no server to ask.
type Routes = Option<Vec<Route>>;

/// What can be seen of the rows before the table is locked.
pub(super) enum Preview<'a> {
    /// Whatever partitions they need, the lock will do.
    Needless,
    Staged(&'a TableName),
    /// The routes of a stream's first rows.
    FirstRoutes(Vec<Route>),
}

impl<'a> Preview<'a> {
    pub fn of(write: &LogicalWrite<'_>, lock: TableLock, rows: &Rows<'a>) -> Self {
        let tree = &write.table().tree;
        if !sharing::cannot_add_partitions(write, lock)
            || !tree.is_partitioned()
            || !write.rules.stores_rows
            || rows.bound().is_some()
        {
            return Self::Needless;
        }
        match rows {
            Rows::Staged(rows) => Self::Staged(&rows.staged.table),
            Rows::Stream(stream) => Self::FirstRoutes(stream.first_routes(write, write.table())),
        }
    }
}

/// Makes `lock` exclusive from the start if the rows are seen to need a partition that it could not
/// add. Also returns the staged rows' routes, if it had to find them for that.
pub(super) async fn foresee(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    lock: TableLock,
    preview: Preview<'_>,
) -> Result<(TableLock, Routes), Failure> {
    let table = write.table();
    let (needs_partition, routes) = match preview {
        Preview::Needless => (false, None),
        Preview::FirstRoutes(routes) => (lacks_partition(table, &Some(routes)), None),
        Preview::Staged(staging) => {
            let routes = runner
                .send(routing::of_staged(write, table, &staging.into()))
                .await?;
            (lacks_partition(table, &routes), routes)
        }
    };
    let sharing = if needs_partition {
        Sharing::Exclusive
    } else {
        lock.sharing
    };
    Ok((TableLock { sharing, ..lock }, routes))
}

/// Returns the table with a named node for each partition to make, and routes that all end in
/// leaves.
pub(super) async fn route(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    mut locked: LockedTable,
    rows: &Ingested,
    classified: Option<&Classified>,
    foreseen: Routes,
) -> Result<(LockedTable, Routes), Failure> {
    if !write.rules.stores_rows {
        return Ok((locked, None));
    }
    let is_unchanged = locked.table.traits.stamp == write.table().traits.stamp;
    let mut routes = match foreseen.filter(|_| is_unchanged) {
        Some(routes) => Some(routes),
        None => {
            runner
                .send(staged_routes(write, &locked.table, rows, classified))
                .await?
        }
    };
    if lacks_partition(&locked.table, &routes) {
        if rows.bound.is_some() {
            return Err(Failure::FallBack(Reason::new(
                "the rows need a new partition",
            )));
        }
        if rows.loaded.relies_on_partitions {
            join_creators(runner, write, &locked).await?;
        } else if let Some(lock) = sharing::lock_creators(write, &locked)? {
            runner.send(lock.into()).await?;
            // Whoever held that lock may have made some of the partitions.
            if let Some(now) = runner.look_again(&write.load.target).await? {
                locked = LockedTable::new(write, locked.lock, Some(now))?;
                routes = runner
                    .send(staged_routes(write, &locked.table, rows, classified))
                    .await?;
            }
        }
    }

    let Some(mut routes) = routes else {
        return Ok((locked, None));
    };
    routes.extend(rows.loaded.routes().cloned());
    let (locked, routes) = grow::grow(&write.load.target, locked, routes)?;
    let taken = runner.send(names::taken(&locked)).await?;
    Ok((names::make_unique(locked, taken), Some(routes)))
}

fn lacks_partition(table: &Table, routes: &Routes) -> bool {
    routes
        .iter()
        .flatten()
        .any(|route| route.lacks_partition(&table.tree))
}

/// The routes of the rows that the mode's statements will insert or update.
fn staged_routes(
    write: &LogicalWrite<'_>,
    table: &Table,
    rows: &Ingested,
    classified: Option<&Classified>,
) -> Program<'static, Routes> {
    let staged = &rows.staged;
    let has_no_rows = staged.count == 0 && staged.read.is_some();
    if has_no_rows && !table.tree.is_partitioned() && write.context.task == Task::Write {
        return Program::ready(Some(Vec::new()));
    }
    match &rows.bound {
        Some(Bound { routes: None, .. }) if bound::partitions::needs_routes(write) => {}
        Some(Bound { routes, .. }) => return Program::ready(routes.clone()),
        None => {}
    }
    if let Some(arriving) = classified.and_then(|classified| classified.arriving.as_ref()) {
        return routing::of_rows(write, table, arriving);
    }
    // The client has read the values already, unless the table has gained a level since.
    let read = rows.loaded.staged_values.as_ref();
    match read.filter(|values| {
        values
            .iter()
            .all(|values| values.len() == table.tree.keys.len())
    }) {
        Some(values) => {
            let route = |values: &Vec<_>| Route::of_values(&table.tree, values.clone());
            Program::ready(Some(values.iter().map(route).collect()))
        }
        None => routing::of_staged(write, table, &staged.rows()),
    }
}

/// Makes these nodes of the tree as empty partitions.
pub(super) async fn create_partitions(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    mut locked: LockedTable,
    nodes: Vec<usize>,
) -> Result<LockedTable, Failure> {
    let parents = Vec::from_iter(create::tables_to_gate(&locked));
    if !parents.is_empty() {
        let partners = runner.send(partners::of(write, &parents)).await?;
        locked.holds_partners = !partners.lockable.is_empty();
        runner.send(partners::lock(&partners)).await?;
    }
    let tree = &locked.table.tree;
    let is_beside_new = |detaching: &&Detaching| {
        nodes
            .iter()
            .any(|node| tree.nodes[*node].parent == Some(detaching.parent))
    };
    let detaching = tree.detaching.iter().find(is_beside_new);
    let created = runner.send(create::empty(&locked.table, nodes)).await;
    // Only the server sees every overlap, such as that of `A` with `a` in a `citext`.
    if let Some(detaching) = detaching
        && let Err(Failure::Retry { cause, .. }) = &created
        && cause.kind() == ErrorKind::PartitionMismatch
    {
        return Err(grow::unfinished_detach(tree, detaching).into());
    }
    for (node, oid) in created? {
        locked.table.tree.identify(node, oid);
    }
    Ok(locked)
}
