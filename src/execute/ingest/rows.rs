//! A source's rows once they are on the server.

use crate::plan::bulk::load_table::LoadTable;
use crate::plan::bulk::rewrite::Versions;
use crate::plan::changes::Changes;
use crate::plan::delivery::Delivery;
use crate::plan::routing::Route;
use crate::plan::staging::StagedRows;
use crate::plan::step::Step;

#[derive(Clone)]
pub(crate) struct Ingested {
    pub staged: StagedRows,
    pub delivery: Delivery,
    pub loaded: Loaded,
    pub bound: Option<Bound>,
    /// Every departure from the defaults that reading has made.
    pub warnings: Vec<String>,
}

/// What the client has worked out for rows that are [bound](crate::plan::bound).
#[derive(Clone)]
pub(crate) struct Bound {
    /// `None` if only the server can tell them.
    pub routes: Option<Vec<Route>>,
    /// The steps that lock the groups to replace, if the write needs no more of the table.
    pub group_locks: Option<Vec<Step>>,
    /// The checks on the rows that only the server can make.
    pub checks: Vec<Step>,
}

/// The rows that are not in the staging table: they were streamed past it, or have left it.
#[derive(Clone, Default)]
pub(crate) struct Loaded {
    /// The routes of those that went straight into partitions.
    pub copied: Vec<Route>,
    pub load_tables: Vec<LoadTable>,
    /// How many of them count as inserted.
    pub rows: u64,
    /// What else was done, such as deleting old rows to make room.
    pub changes: Changes,
    pub rewritten: Versions,
    /// The partition values of the rows that are staged, if the client has read them.
    pub staged_values: Option<Vec<Vec<Option<String>>>>,
    /// Whether what was done would be wrong if another writer had added a partition meanwhile.
    pub relies_on_partitions: bool,
}

impl Loaded {
    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        let of_load_tables = self.load_tables.iter().map(|table| &table.route);
        self.copied.iter().chain(of_load_tables)
    }

    pub fn has_filled(&self, load_table: &LoadTable) -> bool {
        let mut filled = self.load_tables.iter();
        filled.any(|filled| filled.name == load_table.name)
    }
}
