//! What a mode's statements are built from.

use super::counter::Counter;
use crate::plan::changes::Changes;
use crate::plan::key::Matching;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::routing::Route;
use crate::plan::staging::StagedRows;
use crate::sql::Expr;
use crate::syntax::name::TableName;
use crate::table::Table;

/// The table under its lock, and the rows to write.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub write: &'a LogicalWrite<'a>,
    pub locked: &'a LockedTable,
    pub staged: &'a StagedRows,
    /// The table of input rows to join with the target: the staging table, or its copy on Citus's
    /// workers.
    pub input: &'a TableName,
    /// True for every row of `target` that an input row can match, if that rules out a partition.
    pub matchable: Option<&'a Expr>,
}

impl<'a> Operands<'a> {
    pub fn table(&self) -> &'a Table {
        &self.locked.table
    }

    /// The input rows as a relation that can be joined with the target. It needs an alias.
    pub fn input(&self) -> Expr {
        let table = || Expr::from(self.input);
        self.staged.bound.clone().unwrap_or_else(table)
    }

    pub fn matching(&self) -> Matching {
        match &self.write.on {
            Some(on) => Matching {
                condition: on.clone(),
                is_joinable: false,
            },
            None => self
                .write
                .key
                .matching(&self.write.columns, self.staged.has_null.as_deref()),
        }
    }

    /// Whether two input rows may match one target row.
    pub fn may_match_twice(&self) -> bool {
        self.write.on.is_some()
            || (self.write.on_duplicate().is_none() && self.staged.may_repeat_keys)
    }
}

/// A table that says for each row which clause takes it.
pub(crate) struct Classified {
    pub table: TableName,
    /// For each clause, how many rows it takes.
    pub per_clause: Vec<u64>,
    /// The partition values of the rows that are inserted or updated. `None` if a plan could not
    /// fill the table.
    pub arriving: Option<Expr>,
    /// True in the partitions of the rows that are updated or deleted, if that rules out any other.
    /// Its column names are unqualified.
    pub leaving: Option<Expr>,
    /// The rows that are left alone, and the partitions that rows leave.
    pub changes: Changes,
}

/// The operands once every partition exists and has its method.
#[derive(Clone, Copy)]
pub(crate) struct Dml<'a> {
    pub operands: Operands<'a>,
    pub classified: Option<&'a Classified>,
    /// Where the rows that are still staged go. `None` if no rows were seen.
    pub routes: Option<&'a [Route]>,
    /// How many rows are still staged.
    pub rows: u64,
    /// The partitions that are swapped, whose rows need no deleting.
    pub swapped: &'a [TableName],
    /// Whether the rows are many, and no trigger or the like could tell a join from ON CONFLICT.
    pub may_join: bool,
}

impl<'a> Dml<'a> {
    pub fn counter(&self) -> Counter<'a> {
        // With no server to ask, the statements are shown as they would be for routed rows.
        let assumed = self.operands.staged.bound.is_none().then_some(&[][..]);
        Counter {
            write: self.operands.write,
            locked: self.operands.locked,
            routes: self.routes.or(assumed),
        }
    }
}
