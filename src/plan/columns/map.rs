//! A source's columns once they are known to fit.

use crate::source::feed::ABSENT;
use crate::sql::Expr;
use crate::syntax::name::Ident;
use crate::table::types::ColumnType;
use crate::table::{Column, Shared, Table};

#[derive(Clone, Debug)]
pub(crate) struct ColumnMap {
    /// The table as it is once created or added to.
    pub table: Shared<Table>,
    /// The source's columns in its order, then those that are only derived. They have the table's
    /// names and types.
    pub input: Vec<Column>,
    /// The types that the rows arrive in, if the server has to convert or derive some.
    pub raw: Option<Vec<Column>>,
    /// The input columns that the server computes, each with its SQL over the `raw` ones.
    pub derived: Vec<(Ident, Expr)>,
    /// The input columns that the table stores.
    pub stored: Vec<Ident>,
    /// The definitions of a new table, or of the columns to add.
    pub definitions: Vec<Expr>,
    pub creates: bool,
    /// Whether the source's last column is [`ABSENT`], which says what each row lacks.
    pub is_sparse: bool,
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

    /// The SQL of this input column, if it is derived.
    pub fn derivation(&self, column: &Ident) -> Option<&Expr> {
        let found = self.derived.iter().find(|(name, _)| name == column);
        found.map(|(_, sql)| sql)
    }

    /// True if the row `source` lacks a value for this column. `None` if no row can.
    pub fn lacks(&self, column: &Ident) -> Option<Expr> {
        if !self.is_sparse || !self.stored.contains(column) {
            return None;
        }
        let position = self.input.iter().position(|input| input.name == *column)?;
        let mark = [
            Expr::field("source", ABSENT),
            Expr::number(position as u64 + 1),
            Expr::number(1),
        ];
        Some(Expr::call("substr", mark).op("=", Expr::literal("1")))
    }

    /// What an insert of the row `source` gives this column, if that may differ from the row's own
    /// value.
    pub fn or_default(&self, column: &Ident) -> Option<Expr> {
        let lacks = self.lacks(column)?;
        let default = self.table.column(column)?.default_to_store()?;
        Some(Expr::case(
            [(lacks, default)],
            Expr::field("source", column),
        ))
    }

    pub fn input_names(&self) -> Vec<Ident> {
        self.input
            .iter()
            .map(|column| column.name.clone())
            .collect()
    }
}
