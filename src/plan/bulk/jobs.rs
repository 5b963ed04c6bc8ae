//! The statements for load tables that are filled and indexed over other connections.
//!
//! The write can see such a table only once it is committed, and then *adopts* it. Until the write
//! commits too, the table has a mark, and a name with the key of an advisory lock that the write
//! holds. A marked table whose lock is free is left over, and any write with jobs drops it.

use std::time::Duration;

use super::load_table::{LoadTable, as_text, do_block};
use super::{recheck, swap};
use crate::driver::Row;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::settings;
use crate::plan::step::{Effect, Step};
use crate::sql::{self, AdvisoryLock, Expr, Rename, Set, fixed};
use crate::syntax::name::{Ident, TableName};
use crate::syntax::{lexer, simple};
use crate::table::{Column, DefaultEffect, Table};

/// A job may be waiting for a session that waits for the write, and the server cannot see that as
/// a deadlock. So it soon gives up.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(askama::Template)]
#[template(path = "jobs/mark.sql")]
struct Mark<'a> {
    table: &'a TableName,
    is_set: bool,
}

#[derive(askama::Template)]
#[template(path = "jobs/set_default.sql")]
struct SetDefault<'a> {
    table: &'a TableName,
    column: &'a Ident,
    value: &'a Expr,
}

#[derive(askama::Template)]
#[template(path = "jobs/volatile_defaults.sql")]
struct VolatileDefaults {
    table: u32,
}

#[derive(askama::Template)]
#[template(path = "jobs/name_indexes.sql")]
struct NameIndexes<'a> {
    load_table: &'a Expr,
    partition: &'a Expr,
}

/// Columns that the input lacks, each with the value that its default has in the write.
pub(crate) type Defaults = Vec<(Ident, Expr)>;

/// Whether the write asks for jobs, and may commit their tables.
pub(crate) fn are_wanted(write: &LogicalWrite<'_>) -> bool {
    write.load.jobs > 1 && !write.context.will_roll_back
}

/// Why no other connection can make this load table.
pub(crate) fn against(write: &LogicalWrite<'_>, load_table: &LoadTable) -> Option<Reason> {
    let why = if write.creates() || write.reloads || write.alters_table() {
        "the write makes, empties or alters the table, which other connections cannot see yet"
    } else if load_table.is_swapped_in && write.rules.matches_rows() {
        "a rewritten partition is loaded by the write itself"
    } else if write.scope.as_ref().is_some_and(may_differ_elsewhere) {
        "the predicate may mean something else on another connection"
    } else {
        return None;
    };
    Some(Reason::new(why))
}

/// A job has the write's settings and role, but neither its rows nor the time that it began.
fn may_differ_elsewhere(predicate: &Expr) -> bool {
    let sql = predicate.to_string();
    let clocks = [
        "now",
        "current_date",
        "current_time",
        "current_timestamp",
        "localtime",
        "localtimestamp",
    ];
    lexer::has_keyword(&sql, &clocks) || !simple::is_simple(&sql)
}

/// Of the `columns`, those whose default has one value throughout a statement, as `now()` has. A
/// job would see another, so it is given the write's. The error is for one that cannot be told.
pub(crate) fn constant_defaults<'a>(
    table: &Table,
    mut columns: Vec<&'a Column>,
) -> Program<'a, Result<Vec<&'a Column>, Reason>> {
    columns.retain(|column| column.traits.default.is_some());
    if columns.is_empty() {
        return Program::ready(Ok(columns));
    }
    let table = table.tree.nodes[0].oid;
    let purpose = "see which defaults differ from row to row";
    let step = Step::new(purpose, VolatileDefaults { table }, Effect::Probe);
    Program::query(step, Ok(Vec::new()), |rows| {
        let names: Vec<&str> = rows
            .iter()
            .map(|row| row.get(0))
            .collect::<Result<_, _>>()?;
        let (volatile, constant): (Vec<&Column>, _) = columns
            .into_iter()
            .partition(|column| names.contains(&column.name.as_str()));
        if let Some(column) = volatile.iter().find(|column| !is_bare_call(column)) {
            let name = &column.name;
            let why = format!("the default of {name} may depend on the connection");
            return Ok(Err(Reason::new(why)));
        }
        Ok(Ok(constant))
    })
}

/// Whether its default is no more than a call such as `gen_random_uuid()`.
fn is_bare_call(column: &Column) -> bool {
    let default = column.traits.default.as_deref().unwrap_or_default();
    let is_name = |name: &str| !name.contains([' ', '(']);
    column.traits.default_effect == DefaultEffect::None
        && default.strip_suffix("()").is_some_and(is_name)
}

pub(crate) fn values_of(columns: &[&Column]) -> Program<'static, Defaults> {
    let value_of = |column: &&Column| {
        let name = column.name.clone();
        let value = column.default_to_store().unwrap_or(Expr::word("NULL"));
        let sql = sql::subquery(&[value.cast("text")], None, None);
        let step = Step::new("work out a default", sql, Effect::Probe);
        Program::query(step, None, |rows| {
            Ok(Some((name, Expr::nullable(Row::only(rows)?.get(0)?))))
        })
    };
    let values = Program::all(columns.iter().map(value_of));
    values.map(|values| values.into_iter().flatten().collect())
}

/// Tells the tables of one attempt at a write from all others.
#[derive(Clone, Copy)]
pub(crate) struct Claim(pub i64);

impl Claim {
    /// The write runs it before any job makes a table.
    pub fn lock(self) -> Step {
        let key = self.0;
        let sql = AdvisoryLock { key, shared: false };
        Step::new("claim the jobs' tables", sql, Effect::Lock(Some(key)))
    }

    /// The load table as a job makes it, if it is the one with this `number`.
    pub fn table_for(self, load_table: &LoadTable, number: usize) -> LoadTable {
        let mut table = load_table.clone();
        table.name.name = Ident::new(format!("pgwright_job_{:016x}_{number}", self.0));
        table
    }
}

fn wait_briefly() -> Step {
    let settings = &[settings::lock_timeout(LOCK_TIMEOUT)];
    Step::new(
        "wait only briefly for locks",
        Set { settings },
        Effect::Setting,
    )
}

/// Takes the lock of a reader. The write takes it before its jobs do, since Postgres then lets it
/// pass a session that comes to wait for them. It cannot see that they are waiting for the write.
pub(crate) fn read_lock(table: &Table) -> Step {
    let only = Expr::word("ONLY").then(&Expr::from(&table.name));
    let no_rows = sql::subquery(&[], Some(&only), Some(&Expr::word("false")));
    Step::new("see that the table can be read", no_rows, Effect::Probe)
}

/// A job's first statements. They fail if the write's transaction keeps readers out of the table.
pub(crate) fn begin(table: &Table) -> Program<'static, ()> {
    Program::of([wait_briefly(), read_lock(table)])
}

pub(crate) fn create(
    write: &LogicalWrite<'_>,
    root: &Table,
    job_table: &LoadTable,
    defaults: &Defaults,
) -> Program<'static, ()> {
    let table = &job_table.name;
    let is_set = true;
    let mut steps = vec![Step::new(
        "mark the table",
        Mark { table, is_set },
        Effect::Define,
    )];
    for (column, value) in defaults {
        let sql = SetDefault {
            table,
            column,
            value,
        };
        steps.push(Step::new(
            "give a default the write's value",
            sql,
            Effect::Define,
        ));
    }
    job_table.create(write, root).then(Program::of(steps))
}

/// Checks and indexes a table that has all its rows.
pub(crate) fn complete(
    write: &LogicalWrite<'_>,
    root: &Table,
    job_table: &LoadTable,
) -> Program<'static, ()> {
    let index = if job_table.is_swapped_in {
        swap::prepare(root, std::slice::from_ref(job_table))
    } else {
        job_table.clone_indexes(&job_table.model(root).name).into()
    };
    recheck::loaded(write, root, &job_table.name).then(index)
}

/// Makes the committed `job_table` the write's own `load_table`, whose partition the tree must have.
pub(crate) fn adopt(root: &Table, job_table: &TableName, load_table: &LoadTable) -> Vec<Step> {
    let table = &load_table.name;
    let rename = Rename {
        table: job_table,
        name: &table.name,
    };
    let is_set = false;
    let mut steps = vec![
        Step::new("adopt a job's table", rename, Effect::Define),
        Step::new("remove its mark", Mark { table, is_set }, Effect::Define),
        load_table.take_defaults_of(&load_table.model(root).name),
    ];
    if !load_table.is_swapped_in {
        let body = NameIndexes {
            load_table: &as_text(table),
            partition: &Expr::literal(root.tree.nodes[load_table.leaf()].name.name.as_str()),
        };
        steps.push(do_block("name its indexes", body));
    }
    steps
}

pub(crate) fn sweep() -> [Step; 2] {
    let purpose = "drop the tables that jobs have left";
    let sweep = Step::new(purpose, fixed!("jobs/sweep.sql"), Effect::Define);
    [wait_briefly(), sweep]
}
