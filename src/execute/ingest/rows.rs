//! A source's rows once they are on the server.

use crate::plan::changes::Changes;
use crate::plan::delivery::Delivery;
use crate::plan::routing::Route;
use crate::plan::staging::StagedRows;
use crate::plan::step::Step;
use crate::syntax::name::TableName;

pub(crate) struct Ingested {
    pub staged: StagedRows,
    pub delivery: Delivery,
    /// What went past the staging table, if the rows were streamed.
    pub streamed: Option<Streamed>,
    pub bound: Option<Bound>,
    /// Every departure from the defaults that reading has made.
    pub warnings: Vec<String>,
}

/// What the client has worked out for rows that are [bound](crate::plan::bound).
pub(crate) struct Bound {
    /// `None` if only the server can tell them.
    pub routes: Option<Vec<Route>>,
    /// The steps that lock the groups to replace, if the write needs no more of the table.
    pub group_locks: Option<Vec<Step>>,
    /// The checks on the rows that only the server can make.
    pub checks: Vec<Step>,
}

pub(crate) struct Streamed {
    /// The routes of the rows that went into load tables, or straight into partitions.
    pub bulk_routes: Vec<Route>,
    /// How many rows did.
    pub rows: u64,
    pub load_tables: Vec<TableName>,
    /// What was done beside storing them, such as deleting old rows to make room.
    pub changes: Changes,
    /// The partition values of the rows that were staged all the same.
    pub staged_values: Vec<Vec<Option<String>>>,
    /// Whether what was done would be wrong if another writer had added a partition meanwhile.
    pub relies_on_partitions: bool,
}
