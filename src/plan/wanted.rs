//! Which columns of the changed rows a load wants back.

use std::fmt::Display;
use std::sync::Arc;

use crate::error::{Error, OptionName, Result, message};
use crate::report::ReturnedColumn;
use crate::request::load::Load;
use crate::sql::Expr;
use crate::syntax::name::Ident;
use crate::table::{Column, Table};

#[derive(Debug)]
pub(crate) struct Wanted {
    pub names: Vec<Ident>,
    pub columns: Arc<[ReturnedColumn]>,
    /// How many changes, if not all.
    pub most: Option<usize>,
}

impl Wanted {
    /// These columns of the row `alias` as one `bytea`: a record of an array of their texts, and
    /// then each of them. So a query selects only a built-in type, whatever theirs are.
    pub fn image(&self, alias: impl Display) -> Expr {
        let fields = self.names.iter().map(|name| Expr::field(&alias, name));
        let texts = Expr::array(fields.clone().map(|field| field.cast("text")));
        let record = Expr::call("ROW", [texts].into_iter().chain(fields));
        Expr::call("record_send", [record])
    }
}

/// `None` if the load wants no rows back.
pub(super) fn resolve(load: &Load, table: &Table) -> Result<Option<Wanted>> {
    let columns: Vec<&Column> = match (&load.returning, load.diff) {
        (None, None) => return Ok(None),
        (None, Some(_)) => table.columns.iter().collect(),
        (Some(names), None) => named(names, table)?,
        (Some(_), Some(_)) => {
            return Err(Error::invalid_options(message!(
                "{} and {} contradict each other. Give one of them",
                OptionName::Returning,
                OptionName::Diff
            )));
        }
    };
    let returned = |column: &&Column| ReturnedColumn {
        name: column.name.as_str().to_owned(),
        ty: column.ty.wire.clone(),
    };
    Ok(Some(Wanted {
        names: columns.iter().map(|column| column.name.clone()).collect(),
        columns: columns.iter().map(returned).collect(),
        most: load.diff,
    }))
}

fn named<'t>(names: &[String], table: &'t Table) -> Result<Vec<&'t Column>> {
    let option = OptionName::Returning;
    let mut columns = Vec::new();
    for name in names {
        let Some(column) = table.find(name) else {
            let choices = table.choices(name);
            return Err(Error::invalid_options(message!(
                "{} names {name}, but the table's columns are {choices}",
                option
            )));
        };
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    if columns.is_empty() {
        let message = message!("{} names no column. Name at least one", option);
        return Err(Error::invalid_options(message));
    }
    Ok(columns)
}
