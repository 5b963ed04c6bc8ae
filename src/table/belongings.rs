//! What would go with a table that is dropped.

use serde::Deserialize;

use crate::syntax::name::Ident;

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Belongings {
    /// The views that depend on it.
    pub views: Vec<String>,
    /// In words, such as `trigger audit_rows`.
    pub of_table: Vec<String>,
    pub of_columns: Vec<(ColumnProperty, Ident)>,
    /// What partitions have and the table has not, with one entry for each kind of thing.
    pub of_partitions: Vec<PartitionBelongings>,
}

/// What a column's definition can say beside its base type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ColumnProperty {
    /// A domain, or a type's length or precision.
    Limits,
    Identity,
    Default,
    Generation,
    NotNull,
    Collation,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct PartitionBelongings {
    /// One of them in words, and the partition that has it.
    pub example: String,
    pub partition: String,
    pub count: u64,
}
