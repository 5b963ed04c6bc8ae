//! A source's columns, as it names them.

use super::binder::ColumnBinder;
use crate::error::{Error, Result};
use crate::request::load::Load;
use crate::source::feed::{Declared, SourceColumn};
use crate::table::{Column, Table};

pub(crate) enum SourceSchema {
    /// Those of rows that the client encodes. There are none if the input has no rows and cannot
    /// name any.
    Client(Vec<SourceColumn>),
    /// Those of a query, as the server describes them.
    Query(Vec<Column>),
}

impl SourceSchema {
    /// `kept` is the table, unless it is missing or about to be dropped. `own_columns` are the
    /// mode's.
    pub fn binder<'a>(
        &self,
        load: &'a Load,
        own_columns: Option<&str>,
        kept: Option<&'a Table>,
    ) -> Result<ColumnBinder<'a>> {
        let mut binder = match (self, kept) {
            (Self::Query(columns), _) => ColumnBinder::of_query(load, kept, columns)?,
            (Self::Client(columns), _) if !columns.is_empty() => {
                ColumnBinder::new(load, kept, columns)?
            }
            (Self::Client(_), Some(table)) => {
                ColumnBinder::new(load, kept, &columns_of(table, load))?
            }
            (Self::Client(_), None) => {
                return Err(Error::input(
                    "the input is empty and names no columns to create the table with",
                ));
            }
        };
        if let Some(definitions) = own_columns {
            binder.define(definitions, true)?;
        }
        Ok(binder)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Client(columns) if columns.is_empty())
    }
}

/// With no rows and no columns, an input says nothing against the table's. So it is taken to have
/// just those.
fn columns_of(table: &Table, load: &Load) -> Vec<SourceColumn> {
    let stored = table
        .columns
        .iter()
        .filter(|column| !column.traits.generated)
        .map(|column| column.name.as_str());
    let excluded = load
        .exclude
        .iter()
        .map(String::as_str)
        .filter(|name| table.find(name).is_none());
    let text = |name: &str| SourceColumn {
        name: name.to_owned(),
        declared: Declared::Text,
    };
    stored.chain(excluded).map(text).collect()
}
