//! A source's columns, as it names them.

use super::binder::ColumnBinder;
use super::naming;
use crate::error::{Error, ErrorKind, Result};
use crate::request::load::Load;
use crate::source::feed::{Declared, Remarks, SourceColumn};
use crate::table::{Column, Table};

pub(crate) enum SourceSchema {
    /// Those of rows that the client encodes. There are none if the input has no rows and cannot
    /// name any.
    Client(Vec<SourceColumn>, Box<Remarks>),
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
        let derived = &load.shaping.derived;
        let mut binder = match (self, kept) {
            (Self::Query(described), _) => {
                let source: Vec<SourceColumn> = described.iter().map(declared).collect();
                let columns = naming::named(load, kept, &source, &Remarks::default())?;
                ColumnBinder::new(load, kept, &columns, derived)?.of_query(described)
            }
            (Self::Client(source, remarks), _) if !source.is_empty() => {
                let columns = naming::named(load, kept, source, remarks)?;
                let binder = ColumnBinder::new(load, kept, &columns, derived);
                let binder = binder.map_err(|error| match &remarks.place {
                    Some(place) if error.kind() == ErrorKind::InvalidInput => error.at_place(place),
                    _ => error,
                });
                binder?.advising(remarks.advice.clone())
            }
            (Self::Client(..), Some(table)) => {
                ColumnBinder::new(load, kept, &columns_of(table, load), &[])?
            }
            (Self::Client(..), None) => {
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
        matches!(self, Self::Client(columns, _) if columns.is_empty())
    }
}

fn declared(column: &Column) -> SourceColumn {
    SourceColumn {
        name: column.name.as_str().to_owned(),
        declared: Declared::Typed(column.ty.name.clone()),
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
