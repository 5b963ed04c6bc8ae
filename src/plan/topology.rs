//! Where a table's rows live, and the steps that this adds to a write.

use std::collections::BTreeSet;

use super::changes::Changes;
use super::citus::{rules, session, ship};
use super::context::Task;
use super::dml::operands::Classified;
use super::failure::Escalation;
use super::locked::LockedTable;
use super::logical::LogicalWrite;
use super::program::Program;
use super::staging::UncheckedRows;
use crate::request::mode::Action;
use crate::syntax::name::TableName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    /// On the server that the write is connected to.
    Local,
    /// In shards that Citus manages.
    Citus,
}

impl Topology {
    pub fn of(write: &LogicalWrite<'_>) -> Self {
        if write.is_distributed() {
            Self::Citus
        } else {
            Self::Local
        }
    }

    /// Refuses the staged rows that have no place to go.
    pub fn check_rows<'a>(
        self,
        write: &LogicalWrite<'_>,
        rows: &'a UncheckedRows,
    ) -> Program<'a, ()> {
        match self {
            Self::Local => Program::nothing(),
            Self::Citus => ship::refuse_null(write, rows),
        }
    }

    /// Whether every write must have the table to itself. Two that pass the gate while they share
    /// it would each stand in the other's way.
    pub fn queues_writers(self, write: &LogicalWrite<'_>) -> bool {
        write.context.task == Task::Write && self.always_gates(write)
    }

    pub fn before_lock(self, escalation: &Escalation) -> Program<'static, ()> {
        match self {
            Self::Citus if escalation.parallel_workers => session::use_parallel_workers().into(),
            Self::Local | Self::Citus => Program::nothing(),
        }
    }

    pub fn after_lock(self) -> Program<'static, ()> {
        match self {
            Self::Local => Program::nothing(),
            // No lock waits for a write that is in doubt, and a DELETE would miss its rows.
            Self::Citus => session::await_recovery().into(),
        }
    }

    /// Puts what a new table needs around the `ddl` that drops the old one and creates it.
    pub fn around_ddl<'a>(
        self,
        write: &LogicalWrite<'_>,
        locked: &LockedTable,
        ddl: Program<'a, Changes>,
    ) -> Program<'a, Changes> {
        match self {
            Self::Local => ddl,
            Self::Citus => ship::hold_colocation(write, locked)
                .then(ddl)
                .followed_by(ship::distribute(write, locked)),
        }
    }

    /// Brings the staged rows to where they can be joined with the table's. Returns the table that
    /// then has them.
    pub fn ship(
        self,
        write: &LogicalWrite<'_>,
        staging: &TableName,
    ) -> Program<'static, TableName> {
        match self {
            Self::Local => Program::ready(staging.clone()),
            Self::Citus => ship::rows(write, staging),
        }
    }

    /// Drops the tables that were made beside the target.
    pub fn discard(
        self,
        write: &LogicalWrite<'_>,
        classified: Option<&Classified>,
    ) -> Program<'static, ()> {
        match self {
            Self::Local => Program::nothing(),
            Self::Citus => ship::discard(write, classified.map(|classified| &classified.table)),
        }
    }

    /// The tables that must pass the commit gate for these changes, whether or not they gained a
    /// partition.
    pub fn tables_to_gate(
        self,
        write: &LogicalWrite<'_>,
        changes: &Changes,
    ) -> BTreeSet<TableName> {
        if !self.always_gates(write)
            || !changes.may_include(&[Action::Insert, Action::Update, Action::Delete])
        {
            return BTreeSet::new();
        }
        let table = write.table();
        BTreeSet::from([table.lock_name().clone(), table.name.clone()])
    }

    fn always_gates(self, write: &LogicalWrite<'_>) -> bool {
        match self {
            Self::Local => false,
            // Citus has no snapshot across shards, so a reader would see a commit on one worker
            // before another.
            Self::Citus => {
                write.load.commit_gate && rules::shard_column(write).is_some() && !write.creates()
            }
        }
    }
}
