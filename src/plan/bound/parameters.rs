//! The parameters that the statements of a write with bound rows share.

use crate::error::Result;
use crate::plan::logical::LogicalWrite;
use crate::plan::predicate;
use crate::sql::Expr;
use crate::table::Column;

/// The oids of the partitions to lock.
pub(super) const OIDS: &str = "$1";
/// An array of [`Values`].
const VALUES: &str = "$2";
/// The number of the first array of rows.
pub(super) const FIRST_ARRAY: usize = 3;

/// How many of `all` the parameters to send with a statement. One that it does not use does no
/// harm, so this need not tell a parameter from a string that looks like one.
pub(crate) fn needed_by(sql: &str, all: usize) -> usize {
    let highest = sql
        .split('$')
        .skip(1)
        .filter_map(|rest| rest.chars().next()?.to_digit(10));
    match highest.max().map_or(0, |digit| digit as usize) {
        FIRST_ARRAY.. => all,
        few => few,
    }
}

/// Whether the statement may use an array of rows.
pub(super) fn reads_rows(sql: &str) -> bool {
    needed_by(sql, FIRST_ARRAY) == FIRST_ARRAY
}

/// Values that differ between writes. As literals they would make each statement a new one.
#[derive(Default)]
pub(crate) struct Values(pub Vec<String>);

impl Values {
    /// The SQL for `value` as the type that the server has named.
    pub fn bind(&mut self, value: &str, type_name: &str) -> Expr {
        self.0.push(value.to_owned());
        Expr::trusted(format!("{VALUES}[{}]", self.0.len())).cast(type_name)
    }

    /// The write's predicate, with its values bound.
    pub fn bind_scope(&mut self, write: &LogicalWrite<'_>) -> Result<Option<Expr>> {
        let table = write.table();
        let partition_columns = table.partition_columns();
        let mut spell = |column: &Column, value: &str| {
            // Postgres locks every partition that it cannot prune by a constant.
            if partition_columns.contains(&column) {
                return Expr::literal(value);
            }
            self.bind(value, &column.traits.bare_name)
        };
        let given = write.load.mode.scope.as_ref();
        given
            .map(|given| predicate::with_values(&given.0, table, &mut spell))
            .transpose()
    }
}
