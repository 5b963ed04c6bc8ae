//! A unique index in full, for a write that names it as its key.

use serde::Deserialize;

use crate::sql::Expr;
use crate::syntax::name::Ident;

/// Its SQL is over the table's unqualified column names.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct NamedIndex {
    pub name: Ident,
    /// Whether its columns alone say which rows it calls equal.
    pub plain: bool,
    pub nulls_match: bool,
    pub parts: Vec<IndexPart>,
    /// The columns that its parts are made from.
    pub reads: Vec<Ident>,
    predicate: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct IndexPart {
    /// `None` for an expression.
    column: Option<Ident>,
    pub sql: String,
    /// `None` if it is the column's own.
    collation: Option<String>,
}

impl NamedIndex {
    /// True for the rows that it holds, if those are not all.
    pub fn predicate(&self) -> Option<Expr> {
        Some(Expr::trusted(self.predicate.as_ref()?).parenthesized())
    }

    /// Whether the rows that it calls equal are equal in this column.
    pub fn fixes(&self, column: &Ident) -> bool {
        let mut parts = self.parts.iter();
        parts.any(|part| part.column.as_ref() == Some(column) && part.collation.is_none())
    }

    /// Whether it is made from just these columns.
    pub fn reads_just(&self, columns: &[Ident]) -> bool {
        self.reads.len() == columns.len() && columns.iter().all(|name| self.reads.contains(name))
    }
}

impl IndexPart {
    /// In a form that ON CONFLICT takes too.
    pub fn value(&self) -> Expr {
        let value = Expr::trusted(&self.sql);
        match &self.collation {
            Some(collation) => value.parenthesized().collate(Some(collation)),
            None => value,
        }
        .parenthesized()
    }
}
