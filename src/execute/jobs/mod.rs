//! Fills and indexes load tables over other connections, as [`jobs`] plans it.

mod connections;

use bytes::Bytes;

use self::connections::{Connections, Order};
use super::runner::Runner;
use crate::driver::Pool;
use crate::plan::bulk::jobs::{self, Claim, Defaults};
use crate::plan::bulk::load_table::LoadTable;
use crate::plan::failure::{Escalation, Failure};
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::request::load::DEFAULT_LOCK_TIMEOUT;
use crate::syntax::name::TableName;
use crate::table::{Column, Table};

/// Drops what the jobs of writes that have ended left behind. It is a chore, and fails no write.
pub(crate) async fn sweep(pool: &Pool) {
    let sweeping = async {
        let transaction = connections::begin(pool, DEFAULT_LOCK_TIMEOUT).await?;
        let swept = Runner::execute(transaction.session())
            .run(jobs::sweep())
            .await;
        transaction.end(swept).await
    };
    if let Err(error) = sweeping.await {
        tracing::warn!(%error, "the tables that jobs have left were not looked for");
    }
}

/// The jobs of one attempt. If it is dropped, their transactions are rolled back.
pub(super) struct Jobs {
    state: State,
    tables: Vec<JobTable>,
    /// Why a load table was left to the write's own connection, though it asked for jobs.
    pub why_not: Option<Reason>,
}

enum State {
    /// They start with the first load table.
    Ready(Pool),
    Started(Box<Started>),
    Impossible(Reason),
    Committed,
}

struct Started {
    claim: Claim,
    defaults: Defaults,
    connections: Connections,
}

struct JobTable {
    /// The name that the write knows it by.
    adopted_as: TableName,
    table: LoadTable,
    job: usize,
}

impl Jobs {
    /// There is no `pool` in a caller's transaction.
    pub fn new(pool: Option<&Pool>, escalation: &Escalation) -> Self {
        let state = match pool {
            None => State::Impossible(Reason::new("the write has only the caller's connection")),
            Some(_) if escalation.one_connection => {
                State::Impossible(Reason::new("a job has lost its connection, or was refused"))
            }
            Some(pool) => State::Ready(pool.clone()),
        };
        Self {
            state,
            tables: Vec::new(),
            why_not: None,
        }
    }

    /// Has a job make the load table, if one can. Returns the name that it has there. The rows
    /// will lack the `absent` columns.
    pub async fn create(
        &mut self,
        runner: &mut Runner<'_>,
        write: &LogicalWrite<'_>,
        root: &Table,
        load_table: &LoadTable,
        absent: Vec<&Column>,
    ) -> Result<Option<TableName>, Failure> {
        if !jobs::are_wanted(write) || !runner.executes() {
            return Ok(None);
        }
        if let Some(reason) = jobs::against(write, load_table) {
            self.why_not = Some(reason);
            return Ok(None);
        }
        if let State::Ready(pool) = &self.state {
            self.state = start(runner, write, root, pool, absent).await?;
        }
        if let State::Impossible(reason) = &self.state {
            self.why_not = Some(reason.clone());
        }
        let State::Started(started) = &mut self.state else {
            return Ok(None);
        };
        let number = self.tables.len();
        let job = number % started.connections.len();
        let table = started.claim.table_for(load_table, number);
        let create = jobs::create(write, root, &table, &started.defaults);
        started.connections.send(job, Order::Run(create)).await?;
        let name = table.name.clone();
        self.tables.push(JobTable {
            adopted_as: load_table.name.clone(),
            table,
            job,
        });
        Ok(Some(name))
    }

    /// The job that has the table of this name.
    pub fn job_with(&self, name: &TableName) -> Option<usize> {
        let table = self.tables.iter().find(|own| own.table.name == *name)?;
        Some(table.job)
    }

    /// Whether a job fills, checks and indexes this load table.
    pub fn has(&self, load_table: &LoadTable) -> bool {
        let mut tables = self.tables.iter();
        tables.any(|own| own.adopted_as == load_table.name)
    }

    /// Hands a COPY to a job, and waits only if that is behind.
    pub async fn copy(&mut self, job: usize, sql: String, data: Bytes) -> Result<(), Failure> {
        let State::Started(started) = &mut self.state else {
            unreachable!("only jobs that have started have a table");
        };
        started.connections.send(job, Order::Copy(sql, data)).await
    }

    /// Has the jobs go on to index their tables, while the write goes on too.
    pub async fn complete(
        &mut self,
        write: &LogicalWrite<'_>,
        root: &Table,
    ) -> Result<(), Failure> {
        let State::Started(started) = &mut self.state else {
            return Ok(());
        };
        let connections = &mut started.connections;
        for job in 0..connections.len() {
            let tables = self.tables.iter().filter(|own| own.job == job);
            let programs = tables.map(|own| jobs::complete(write, root, &own.table));
            let all = Program::all(programs).map(drop);
            connections.send(job, Order::Run(all)).await?;
        }
        Ok(())
    }

    /// Waits for the jobs, commits their tables, and makes them the write's `load_tables`. A
    /// snapshot that is taken from then on has their rows, so this comes as late as it can.
    pub async fn adopt(
        &mut self,
        runner: &mut Runner<'_>,
        root: &Table,
        load_tables: &[LoadTable],
    ) -> Result<(), Failure> {
        let State::Started(started) = std::mem::replace(&mut self.state, State::Committed) else {
            return Ok(());
        };
        started.connections.commit().await?;
        let mut steps = Vec::new();
        for load_table in load_tables {
            let mut tables = self.tables.iter();
            if let Some(own) = tables.find(|own| own.adopted_as == load_table.name) {
                steps.extend(jobs::adopt(root, &own.table.name, load_table));
            }
        }
        runner.send(Program::of(steps)).await
    }
}

async fn start(
    runner: &mut Runner<'_>,
    write: &LogicalWrite<'_>,
    root: &Table,
    pool: &Pool,
    absent: Vec<&Column>,
) -> Result<State, Failure> {
    let constant = match runner.send(jobs::constant_defaults(root, absent)).await? {
        Ok(columns) => columns,
        Err(reason) => return Ok(State::Impossible(reason)),
    };
    let claim = Claim(fastrand::i64(..));
    let claiming =
        Program::of([claim.lock(), jobs::read_lock(root)]).then(jobs::values_of(&constant));
    let defaults = runner.send(claiming).await?;
    Ok(match Connections::open(pool, write.load, root).await {
        Ok(connections) => State::Started(Box::new(Started {
            claim,
            defaults,
            connections,
        })),
        Err(reason) => State::Impossible(reason),
    })
}
