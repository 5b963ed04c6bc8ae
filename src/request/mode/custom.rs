//! Modes that users write themselves.

use super::Action;
use crate::error::Result;

/// A mode of your own, for [`Mode::custom`](crate::Mode::custom).
///
/// pgwright stages the rows, excludes other writers, makes the table and the partitions for the
/// staged rows, runs your statements in order, and reports what they did.
///
/// ```
/// use pgwright::{CustomMode, ModeContext, Result, Statement};
///
/// /// Deletes the rows whose keys are in the input.
/// struct Forget;
///
/// impl CustomMode for Forget {
///     fn name(&self) -> &str {
///         "forget"
///     }
///
///     fn statements(&self, context: &ModeContext) -> Result<Vec<Statement>> {
///         let (target, staging, key) = (context.target(), context.staging(), context.key().join(", "));
///         let sql = format!("DELETE FROM {target} AS target WHERE ({key}) IN (SELECT {key} FROM {staging})");
///         Ok(vec![Statement::delete(sql)])
///     }
/// }
/// ```
pub trait CustomMode: Send + Sync + 'static {
    /// The mode's name in reports.
    fn name(&self) -> &str;

    /// Columns that the mode fills itself, as in CREATE TABLE: `valid_from timestamptz NOT NULL`.
    /// A new table gets them, and the source need not bring them.
    fn own_columns(&self) -> Option<&str> {
        None
    }

    /// The statements that apply the staged rows.
    ///
    /// # Errors
    /// Any error of yours, which fails the write.
    fn statements(&self, context: &ModeContext) -> Result<Vec<Statement>>;
}

/// What a [`CustomMode`] builds its SQL from. Every name is already quoted.
///
/// ```
/// # use pgwright::*;
/// fn insert_new(context: &ModeContext) -> Statement {
///     let (target, staging) = (context.target(), context.staging());
///     let (columns, key) = (context.columns().join(", "), context.key().join(", "));
///     Statement::insert(format!(
///         "INSERT INTO {target} AS target ({columns}) SELECT {columns} FROM {staging} ON CONFLICT ({key}) DO NOTHING"
///     ))
/// }
/// ```
#[derive(Debug)]
pub struct ModeContext {
    pub(crate) target: String,
    pub(crate) staging: String,
    pub(crate) columns: Vec<String>,
    pub(crate) key: Vec<String>,
}

impl ModeContext {
    /// The table to write.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The table that holds the input, in the target's types.
    pub fn staging(&self) -> &str {
        &self.staging
    }

    /// The input columns that the target stores. They have the same names in both tables.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The columns of [`Mode::key`](crate::Mode::key). No two staged rows have the same key.
    pub fn key(&self) -> &[String] {
        &self.key
    }
}

/// One statement of a [`CustomMode`].
///
/// It must call the table that it changes `target` (`UPDATE ... AS target`) and have no RETURNING,
/// because pgwright adds one to learn which partitions were written.
///
/// ```
/// # use pgwright::*;
/// let statements = [
///     Statement::delete("DELETE FROM stock AS target WHERE n = 0"),
///     Statement::update("UPDATE stock AS target SET n = n - 1"),
///     Statement::insert("INSERT INTO stock AS target DEFAULT VALUES"),
/// ];
/// ```
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) action: Action,
    pub(crate) sql: String,
}

impl Statement {
    /// An INSERT, whose rows count as inserted.
    pub fn insert(sql: impl Into<String>) -> Self {
        Self {
            action: Action::Insert,
            sql: sql.into(),
        }
    }

    /// An UPDATE, whose rows count as updated.
    pub fn update(sql: impl Into<String>) -> Self {
        Self {
            action: Action::Update,
            sql: sql.into(),
        }
    }

    /// A DELETE, whose rows count as deleted.
    pub fn delete(sql: impl Into<String>) -> Self {
        Self {
            action: Action::Delete,
            sql: sql.into(),
        }
    }
}
