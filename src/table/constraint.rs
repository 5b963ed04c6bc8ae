//! A CHECK or a foreign key constraint of a table.

use serde::Deserialize;

use crate::syntax::name::{Ident, TableName};

#[derive(Debug, Deserialize)]
pub(crate) struct Constraint {
    pub name: Ident,
    /// The table's columns that it reads.
    pub columns: Vec<Ident>,
    /// The expression of a CHECK constraint, with unqualified column names.
    pub check: Option<String>,
    pub reference: Option<Reference>,
}

/// What a foreign key refers to.
#[derive(Debug, Deserialize)]
pub(crate) struct Reference {
    pub table: TableName,
    pub columns: Vec<Ident>,
    pub is_partitioned: bool,
    pub matches_full: bool,
    pub is_deferred: bool,
}
