//! Column names and types, for when there are no rows to take them from.

use crate::source::Record;
use crate::source::feed::{Declared, SourceColumn};

/// The columns of a source, for [`Load::compile`](crate::Load::compile) and
/// [`Writer::ensure_table`](crate::Writer::ensure_table).
///
/// ```
/// let schema = pgwright::Schema::new([("id", "bigint"), ("amount", "numeric(12,2)")]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Schema(pub(crate) Vec<SourceColumn>);

impl Schema {
    /// Each column's name, taken literally, and its type in SQL.
    ///
    /// ```
    /// # use pgwright::*;
    /// let schema = Schema::new([("id", "bigint"), ("Ship Date", "date")]);
    /// ```
    pub fn new(columns: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let columns = columns.into_iter().map(|(name, type_name)| SourceColumn {
            name: name.into(),
            declared: Declared::Typed(type_name.into()),
        });
        Self(columns.collect())
    }

    /// The columns of a [`record!`](crate::record) type.
    ///
    /// ```
    /// # use pgwright::*;
    /// struct Order { id: i64 }
    /// record!(Order { id });
    /// let schema = Schema::of::<Order>();
    /// ```
    pub fn of<R: Record>() -> Self {
        Self(crate::source::record::columns_of::<R>())
    }
}
