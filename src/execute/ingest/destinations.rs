//! Makes each place ready that streamed rows go to, when its first row comes.

use std::collections::HashMap;

use super::rows::Loaded;
use super::tuple_routing::Destination;
use crate::execute::jobs::Jobs;
use crate::execute::runner::Runner;
use crate::plan::bulk::load_table::LoadTable;
use crate::plan::bulk::{copy, limits, recheck, swap};
use crate::plan::changes::Changes;
use crate::plan::chooser::Chooser;
use crate::plan::failure::{Failure, Remedy};
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::sharing;
use crate::plan::staging::Staging;
use crate::report::Method;
use crate::source::feed::CopyFormat;
use crate::syntax::name::{Ident, TableName};
use crate::table::Column;

pub(super) struct Destinations<'a> {
    write: &'a LogicalWrite<'a>,
    locked: &'a LockedTable,
    chooser: &'a Chooser<'a>,
    staging: &'a TableName,
    pub jobs: &'a mut Jobs,
    /// The columns that the rows have, with any that the client draws numbers for.
    columns: Vec<Ident>,
    /// Where a plan sends the rows instead.
    stand_in: Option<TableName>,
    /// The table to COPY into, for each destination that is ready.
    tables: HashMap<usize, TableName>,
    load_tables: Vec<LoadTable>,
    /// The routes of the rows that are copied into the target itself.
    copied: Vec<Route>,
    rows: u64,
    deleted: Changes,
}

impl<'a> Destinations<'a> {
    /// Does what must come before the first row.
    pub async fn open(
        runner: &mut Runner<'_>,
        write: &'a LogicalWrite<'a>,
        locked: &'a LockedTable,
        chooser: &'a Chooser<'a>,
        staging: &'a Staging,
        drawn: &[&Column],
        jobs: &'a mut Jobs,
    ) -> Result<Self, Failure> {
        let mut stand_in = None;
        if !runner.executes() {
            let table = recheck::stand_in(write);
            runner
                .send_unlisted(table.create("make a table for the streamed rows").into())
                .await?;
            stand_in = Some(table.name);
        }
        runner.send(limits::absent_domains(write)).await?;
        let mut deleted = Changes::default();
        if chooser.copies_directly() {
            deleted = runner.send(copy::clear_scope(write, locked)).await?;
        }
        let mut columns = write.columns.stored.clone();
        columns.extend(drawn.iter().map(|column| column.name.clone()));
        Ok(Self {
            columns,
            jobs,
            write,
            locked,
            chooser,
            staging: &staging.table.name,
            stand_in,
            tables: HashMap::new(),
            load_tables: Vec::new(),
            copied: Vec::new(),
            rows: 0,
            deleted,
        })
    }

    /// The COPY for so many `rows` that go to this destination, which must be ready.
    pub fn copy_for(&mut self, destination: &Destination, rows: u64, format: CopyFormat) -> String {
        let write = self.write;
        self.rows += rows;
        if let Some(stand_in) = &self.stand_in {
            // A plan draws no numbers.
            return copy::statement(write, stand_in, &write.columns.stored, Method::Dml, format);
        }
        let table = &self.tables[&destination.id];
        copy::statement(write, table, &self.columns, destination.method, format)
    }

    /// The job that takes the rows for this destination, if the write's own connection does not.
    pub fn job_for(&self, destination: &Destination) -> Option<usize> {
        self.jobs.job_with(&self.tables[&destination.id])
    }

    /// Does what must come before the destination's first row.
    pub async fn make_ready(
        &mut self,
        runner: &mut Runner<'_>,
        destination: &Destination,
    ) -> Result<(), Failure> {
        let Destination { id, route, method } = destination;
        let table = self.table_for(runner, destination).await?;
        let format = CopyFormat::Binary;
        let listed = copy::statement(self.write, &table, &self.columns, *method, format);
        runner.list([copy::step(self.locked, route, listed)]);
        self.tables.insert(*id, table);
        Ok(())
    }

    async fn table_for(
        &mut self,
        runner: &mut Runner<'_>,
        destination: &Destination,
    ) -> Result<TableName, Failure> {
        let table = &self.locked.table;
        let route = destination.route.clone();
        if destination.method == Method::Copy {
            if self.chooser.copies_directly() {
                let program =
                    copy::open(self.write, self.locked, self.staging, &route, &self.copied)?;
                let deleted = runner.send(program).await?;
                self.deleted = std::mem::take(&mut self.deleted).plus(deleted);
            }
            self.copied.push(route);
            return Ok(table.name.clone());
        }
        if self.load_tables.is_empty() {
            join_creators(runner, self.write, self.locked).await?;
        }
        let load_table = LoadTable::new(table, route, destination.method == Method::Swap);
        let reserve = swap::reserve(table, std::slice::from_ref(&load_table));
        runner.send(reserve).await?;
        let write = self.write;
        let is_absent = |column: &&Column| !self.columns.contains(&column.name);
        let absent = write.absent_columns().filter(is_absent).collect();
        let by_job = self.jobs.create(runner, write, table, &load_table, absent);
        let name = match Box::pin(by_job).await? {
            Some(name) => name,
            None => {
                runner.send(load_table.create(write, table)).await?;
                load_table.name.clone()
            }
        };
        self.load_tables.push(load_table);
        Ok(name)
    }

    /// Checks the rows that went past the staging table.
    pub async fn close(
        self,
        runner: &mut Runner<'_>,
        staged_values: Vec<Vec<Option<String>>>,
    ) -> Result<Loaded, Failure> {
        let write = self.write;
        let table = &self.locked.table;
        if let Some(stand_in) = &self.stand_in {
            runner
                .send_unlisted(recheck::in_plan(write, stand_in))
                .await?;
        }
        let of_target: Program<'_, ()> = if self.chooser.loads_own_table() {
            recheck::loaded(write, table, &table.name)
        } else {
            Program::nothing()
        };
        self.jobs.complete(write, table).await?;
        let own = self.load_tables.iter().filter(|own| !self.jobs.has(own));
        let checks = Program::all(own.map(|own| recheck::loaded(write, table, &own.name)));
        runner.send(checks.then(of_target)).await?;

        let has_loaded = !self.copied.is_empty() || !self.load_tables.is_empty();
        Ok(Loaded {
            relies_on_partitions: self.chooser.copies_directly() || has_loaded,
            copied: self.copied,
            load_tables: self.load_tables,
            rows: self.rows,
            changes: self.deleted,
            staged_values: Some(staged_values),
            ..Loaded::default()
        })
    }
}

/// Takes the creators' lock for rows that were routed before it. Nobody may have added a partition
/// meanwhile.
pub(crate) async fn join_creators(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
) -> Result<(), Failure> {
    let Some(lock) = sharing::lock_creators(write, locked)? else {
        return Ok(());
    };
    runner.send(lock.into()).await?;
    let Some(now) = runner.look_again(&write.load.target).await? else {
        return Ok(());
    };
    if now
        .table
        .as_ref()
        .is_some_and(|table| table.tree.oids() == locked.table.tree.oids())
    {
        return Ok(());
    }
    let name = locked.table.name.plainly();
    Err(Failure::conflict(
        Remedy::ExcludeWriters,
        format!("{name} gained a partition. Try again"),
    ))
}
