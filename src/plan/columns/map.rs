//! A source's columns once they are known to fit.

use crate::sql::Expr;
use crate::syntax::name::Ident;
use crate::table::types::ColumnType;
use crate::table::{Column, Table};

#[derive(Clone, Debug)]
pub(crate) struct ColumnMap {
    /// The table as it is once created or added to.
    pub table: Table,
    /// The source's columns in its order, with the table's names and types.
    pub input: Vec<Column>,
    /// The types that the rows arrive in, if the server has to convert some.
    pub raw: Option<Vec<Column>>,
    /// The input columns that the table stores.
    pub stored: Vec<Ident>,
    /// The definitions of a new table, or of the columns to add.
    pub definitions: Vec<Expr>,
    pub creates: bool,
}

impl ColumnMap {
    /// The columns as the source sends them.
    pub fn sent(&self) -> &[Column] {
        self.raw.as_ref().unwrap_or(&self.input)
    }

    /// The types that the source encodes its values for.
    pub fn sent_types(&self) -> Vec<ColumnType> {
        self.sent().iter().map(|column| column.ty.clone()).collect()
    }

    pub fn input_names(&self) -> Vec<Ident> {
        self.input
            .iter()
            .map(|column| column.name.clone())
            .collect()
    }
}
