//! A source's rows once they are on the server.

use crate::plan::changes::Changes;
use crate::plan::delivery::Delivery;
use crate::plan::routing::Route;
use crate::plan::staging::StagedRows;
use crate::syntax::name::TableName;

pub(crate) struct Ingested {
    pub staged: StagedRows,
    pub delivery: Delivery,
    /// What went past the staging table, if the rows were streamed.
    pub streamed: Option<Streamed>,
    /// Every departure from the defaults that reading has made.
    pub warnings: Vec<String>,
}

pub(crate) struct Streamed {
    /// The routes of the rows that went into load tables, or straight into partitions.
    pub bulk_routes: Vec<Route>,
    /// How many rows did.
    pub rows: u64,
    pub load_tables: Vec<TableName>,
    /// The old rows that were deleted to make room for them.
    pub deleted: Changes,
    /// The partition values of the rows that were staged all the same.
    pub staged_values: Vec<Vec<Option<String>>>,
    /// Whether what was done would be wrong if another writer had added a partition meanwhile.
    pub relies_on_partitions: bool,
}
