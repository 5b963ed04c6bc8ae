//! One statement of a write, with what it does and what its result means.

use std::fmt::Display;

use serde::Serialize;

use crate::error::ErrorKind;
use crate::request::mode::Action;
use crate::syntax::name::{Ident, TableName};

/// One statement of a [`Plan`](crate::Plan).
///
/// ```
/// # use pgwright::*;
/// # let load = Load::new(Target::new("orders")?, Mode::overwrite());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// let step = plan.steps().iter().find(|step| step.purpose() == "insert the rows");
/// assert!(step.is_some_and(|step| step.sql().starts_with("INSERT INTO")));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub(crate) purpose: String,
    pub(crate) sql: String,
    #[serde(skip)]
    pub(crate) effect: Effect,
    /// What a plan runs instead, because the statement needs DDL that a plan leaves undone.
    #[serde(skip)]
    pub(crate) rehearsal: Option<String>,
    #[serde(skip)]
    pub(crate) hazard: Option<Hazard>,
    /// What to tell a role that may not run it.
    #[serde(skip)]
    pub(crate) remedy: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    /// Sets or ends a savepoint.
    Savepoint,
    /// Takes an advisory lock, with this key if it has a single one.
    Lock(Option<i64>),
    /// Locks the table, against its `readers` too.
    LockTable { readers: bool },
    /// The same against readers, in short tries.
    Gate(Vec<TableName>),
    /// Waits until the transactions that Citus has prepared on its nodes have ended.
    AwaitRecovery,
    /// Changes only temporary tables.
    Scratch,
    /// Reads, or changes only temporary tables, for this fact.
    Learn(Fact),
    /// Fails the write if it returns a row.
    Refuse(Refusal),
    /// Changes the schema.
    Define,
    /// Reads the catalog after a lock or DDL, or a count after a write. A plan has done neither.
    Review(Fact),
    /// Changes rows of the table.
    Write(Counted),
    /// Changes only tables on Citus's workers that are gone by the commit.
    Remote,
    /// Calls a function that changes something.
    Call,
    /// Adds to the ledger.
    Record,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    /// The table as other writers left it.
    Table,
    /// The table as this write made it.
    OwnTable,
    /// The oids of the partitions that this write made.
    Oids,
    NullKeys,
    Duplicates,
    /// How many staged rows lost to a duplicate.
    Losers,
    /// How many rows each clause takes.
    Classes,
    Routes,
    TakenNames,
    Subscribed,
    /// What would notice rows that are loaded aside.
    Watcher,
    /// Partitions that cannot be exchanged, each with the reason.
    Unswappable,
    /// A row, if one that went aside needs the staging table's checks.
    Doubt,
    /// How many rows are in scope after some were copied straight into it.
    Copied,
    /// How many staged rows went to the side table at this position.
    Moved(usize),
    /// The rows of a partition to exchange, and those of them in scope.
    Replaced,
    ScopeRows,
    /// Rows by action and partition.
    Tally,
    /// The same for the rows that a pre-load flag removes.
    Cleared,
    UpsertCounts,
}

/// How to read what a statement did to the table.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Counted {
    /// The command tag counts rows of this action.
    Tag(Action),
    /// It returns a [`Fact::Tally`].
    Tally,
    /// It applies the classified rows of this action, or of all, so its tag is known beforehand.
    Classified(Option<Action>),
    /// The same for the clause at this position.
    Clause(usize),
}

/// The error for a row that a check finds. The check returns row numbers, and the values of `columns`.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub kind: ErrorKind,
    pub problem: String,
    pub columns: Vec<Ident>,
    pub remedy: String,
}

impl Step {
    /// What the statement is for.
    pub fn purpose(&self) -> &str {
        &self.purpose
    }

    /// The statement.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    pub(crate) fn new(purpose: impl Into<String>, sql: impl Display, effect: Effect) -> Self {
        Self {
            purpose: purpose.into(),
            sql: sql.to_string(),
            effect,
            rehearsal: None,
            hazard: None,
            remedy: None,
        }
    }

    pub(crate) fn if_denied(self, remedy: String) -> Self {
        Self {
            remedy: Some(remedy),
            ..self
        }
    }

    pub(crate) fn hazard(self, kind: HazardKind, message: impl Into<String>) -> Self {
        Self {
            hazard: Some(Hazard {
                kind,
                message: message.into(),
            }),
            ..self
        }
    }
}

impl Effect {
    /// Whether it leaves the database alone and takes only read locks, so that a plan may run it.
    pub fn is_harmless(&self) -> bool {
        matches!(self, Self::Scratch | Self::Learn(_) | Self::Refuse(_))
    }

    pub fn returns_rows(&self) -> bool {
        match self {
            Self::Learn(fact) | Self::Review(fact) => {
                !matches!(fact, Fact::Losers | Fact::Moved(_))
            }
            Self::Lock(_) | Self::Refuse(_) | Self::Call | Self::Write(Counted::Tally) => true,
            _ => false,
        }
    }
}

/// Something in a [`Plan`](crate::Plan) to think about before running it.
///
/// ```
/// # use pgwright::*;
/// # let load = Load::new(Target::new("orders")?, Mode::overwrite());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// for hazard in plan.hazards() {
///     println!("{:?}: {}", hazard.kind(), hazard.message());
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hazard {
    kind: HazardKind,
    message: String,
}

/// What a [`Hazard`] puts at stake.
///
/// ```
/// # use pgwright::*;
/// # let load = Load::new(Target::new("orders")?, Mode::overwrite());
/// let plan = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18)?;
/// assert!(plan.hazards().iter().any(|hazard| hazard.kind() == HazardKind::DeletesRows));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HazardKind {
    /// Rows are deleted.
    DeletesRows,
    /// The table is dropped, with whatever belongs to it.
    DropsTable,
    /// Queries on the table wait.
    BlocksReaders,
    /// Other writes to the table wait.
    BlocksWriters,
}

impl Hazard {
    /// What is at stake.
    pub fn kind(&self) -> HazardKind {
        self.kind
    }

    /// The same for a person.
    pub fn message(&self) -> &str {
        &self.message
    }
}
