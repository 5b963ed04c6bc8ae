//! The rows that a write has changed, with their values.

use std::sync::Arc;

use postgres_types::{FromSql, Kind, Type};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::error::{Error, ErrorKind, OptionName, Result, message};
use crate::request::mode::Action;
use crate::syntax::name;

/// One row of the table that a write inserted, updated or deleted. [`Load::returning`] asks for
/// them.
///
/// ```no_run
/// # use pgwright::*;
/// # async fn example(writer: Writer, load: Load) -> Result<()> {
/// let report = writer.write(&load.returning(["id"]), Source::query("TABLE incoming", &[])).await?;
/// for change in report.changes() {
///     println!("{:?} of {} for input row {:?}", change.action(), change.get::<i64>("id")?, change.row());
/// }
/// # Ok(()) }
/// ```
///
/// [`Load::returning`]: crate::Load::returning
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub(crate) row: Option<u64>,
    pub(crate) images: Images,
}

/// A row as it was and as it is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Images {
    Inserted(ReturnedRow),
    Updated { old: ReturnedRow, new: ReturnedRow },
    Deleted(ReturnedRow),
}

/// The values of a row before or after a [`Change`].
///
/// ```no_run
/// # use pgwright::*;
/// # fn example(change: &Change) -> Result<()> {
/// if let (Some(old), Some(new)) = (change.old_row(), change.new_row()) {
///     let rise = new.get::<i64>("total")? - old.get::<i64>("total")?;
///     println!("{rise} more, in {:?}", new.text("status")?);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ReturnedRow {
    pub(crate) columns: Arc<[ReturnedColumn]>,
    /// `None` is NULL.
    pub(crate) values: Vec<Option<ReturnedValue>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ReturnedColumn {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReturnedValue {
    pub text: String,
    pub binary: Vec<u8>,
}

impl Change {
    /// [`Insert`](Action::Insert), [`Update`](Action::Update) or [`Delete`](Action::Delete).
    pub fn action(&self) -> Action {
        match self.images {
            Images::Inserted(_) => Action::Insert,
            Images::Updated { .. } => Action::Update,
            Images::Deleted(_) => Action::Delete,
        }
    }

    /// The input row that caused it, counted from 1. `None` for a row that was replaced wholesale,
    /// or that the input lacks.
    pub fn row(&self) -> Option<u64> {
        self.row
    }

    /// The row as it was. `None` for an insert.
    pub fn old_row(&self) -> Option<&ReturnedRow> {
        match &self.images {
            Images::Inserted(_) => None,
            Images::Updated { old, .. } | Images::Deleted(old) => Some(old),
        }
    }

    /// The row as it is stored, with its defaults and the work of BEFORE triggers. `None` for a
    /// delete.
    pub fn new_row(&self) -> Option<&ReturnedRow> {
        match &self.images {
            Images::Inserted(new) | Images::Updated { new, .. } => Some(new),
            Images::Deleted(_) => None,
        }
    }

    /// A value of the new row or, for a delete, of the old one, as RETURNING would give it.
    ///
    /// # Errors
    /// Those of [`ReturnedRow::get`].
    pub fn get<'a, T: FromSql<'a>>(&'a self, column: &str) -> Result<T> {
        let (Images::Inserted(row) | Images::Updated { new: row, .. } | Images::Deleted(row)) =
            &self.images;
        row.get(column)
    }
}

impl ReturnedRow {
    /// A column's value as any type that is [`FromSql`]. Ask for an `Option` where it may be NULL.
    /// A domain counts as its base type, and an enum can also be read as a string.
    ///
    /// # Errors
    /// [`InvalidOptions`](ErrorKind::InvalidOptions) if the column was not asked for, and
    /// [`SchemaMismatch`](ErrorKind::SchemaMismatch) if `T` cannot hold its value.
    pub fn get<'a, T: FromSql<'a>>(&'a self, column: &str) -> Result<T> {
        let at = self.position(column)?;
        let ty = &self.columns[at].ty;
        let mismatch = |why: String| {
            let wanted = std::any::type_name::<T>();
            let message = format!("{column} is {ty}, and cannot be read as {wanted}{why}");
            Error::new(ErrorKind::SchemaMismatch, message)
        };
        let beneath = |layer: &&'a Type| match layer.kind() {
            Kind::Domain(base) => Some(base),
            // An enum travels as its label.
            Kind::Enum(_) => Some(&Type::TEXT),
            _ => None,
        };
        let mut layers = std::iter::successors(Some(ty), beneath);
        let Some(layer) = layers.find(|layer| T::accepts(layer)) else {
            return Err(mismatch(". Ask for another type, or for its text".into()));
        };
        let bytes = self.values[at].as_ref().map(|value| &value.binary[..]);
        T::from_sql_nullable(layer, bytes).map_err(|cause| mismatch(format!(": {cause}")))
    }

    /// A column's value as a cast to `text` gives it. `None` is NULL.
    ///
    /// # Errors
    /// [`InvalidOptions`](ErrorKind::InvalidOptions) if the column was not asked for.
    pub fn text(&self, column: &str) -> Result<Option<&str>> {
        let value = &self.values[self.position(column)?];
        Ok(value.as_ref().map(|value| value.text.as_str()))
    }

    /// Each column with its text, in the order in which they were asked for.
    pub fn values(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let texts = self.values.iter().map(|value| Some(&*value.as_ref()?.text));
        self.names().zip(texts)
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    fn position(&self, column: &str) -> Result<usize> {
        name::find(column, self.names()).ok_or_else(|| {
            let choices = name::choices(column, self.names());
            Error::invalid_options(message!(
                "{column} was not returned: the columns of {} are {choices}",
                OptionName::Returning
            ))
        })
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut change = serializer.serialize_struct("Change", 4)?;
        change.serialize_field("action", &self.action().verb().to_lowercase())?;
        change.serialize_field("row", &self.row)?;
        change.serialize_field("old", &self.old_row())?;
        change.serialize_field("new", &self.new_row())?;
        change.end()
    }
}

impl Serialize for ReturnedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.values())
    }
}
