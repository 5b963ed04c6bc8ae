//! Turns filled load tables into new partitions.

use super::load_table::{self, LoadTable};
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::{ddl, partitions};
use crate::table::Table;

/// ATTACH builds the indexes. It runs after the mode's statements, which must not see these rows: a
/// sync would delete them.
pub(crate) fn partitions(
    write: &LogicalWrite<'_>,
    table: &Table,
    load_tables: &[LoadTable],
) -> Program<'static, ()> {
    let new = load_tables
        .iter()
        .filter(|load_table| !load_table.is_swapped_in);
    let mut steps: Vec<_> = new
        .clone()
        .filter_map(|load_table| load_table.restore_defaults(write, table))
        .collect();
    let filled: Vec<_> = new
        .map(|load_table| (load_table.leaf(), &load_table.name))
        .collect();
    steps.extend(partitions::create::from_tables(table, &filled));
    for (leaf, _) in filled {
        steps.push(load_table::analyze(&table.tree.nodes[leaf].name));
    }
    Program::of(steps)
}

/// The same for a new table with no partitions, which was its own load table.
pub(crate) fn own_table(write: &LogicalWrite<'_>) -> Program<'static, ()> {
    ddl::index(write).then(load_table::analyze(&write.table().name).into())
}
