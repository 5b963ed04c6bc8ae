//! What the server answers.

use postgres_types::FromSql;

use crate::error::{Error, ErrorKind, Result};

/// One row of an answer.
pub(crate) enum Row {
    Native(tokio_postgres::Row),
    #[cfg(feature = "sqlx")]
    Sqlx(sqlx::postgres::PgRow),
}

/// What a statement has returned.
pub(crate) struct Reply {
    pub rows: Vec<Row>,
    /// The count in its command tag.
    pub count: u64,
}

impl Row {
    /// The row of a query that always returns one.
    pub fn only(rows: &[Self]) -> Result<&Self> {
        rows.first().ok_or_else(Self::missing)
    }

    pub(super) fn missing() -> Error {
        Error::new(
            ErrorKind::Database,
            "the server sent no row where one was due",
        )
    }

    pub fn get<'a, T: FromSql<'a>>(&'a self, column: usize) -> Result<T> {
        match self {
            Self::Native(row) => Ok(row.try_get(column)?),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(row) => super::sqlx::values::decode(row, column),
        }
    }

    /// A `bigint` that counts something.
    pub fn count(&self, column: usize) -> Result<u64> {
        Ok(self.get::<i64>(column)?.unsigned_abs())
    }
}
