//! Turns the errors of sqlx into ours.

use sqlx::postgres::PgDatabaseError;
use tokio_postgres::error::SqlState;

use crate::error::{Error, ErrorKind, ServerError};

/// The cause of an error that the server raised. It holds what [`Error::sqlstate`] lends out.
#[derive(Debug, thiserror::Error)]
#[error("SQLSTATE {}", code.code())]
pub(crate) struct Raised {
    pub code: SqlState,
    source: sqlx::Error,
}

pub(super) fn ours(error: sqlx::Error) -> Error {
    let raised = error.as_database_error();
    let Some(raised) = raised.and_then(|raised| raised.try_downcast_ref::<PgDatabaseError>())
    else {
        return Error::new(kind_of(&error), error.to_string()).caused_by(error);
    };
    Error::of_server(server_error(raised)).caused_by(Raised {
        code: SqlState::from_code(raised.code()),
        source: error,
    })
}

fn server_error(raised: &PgDatabaseError) -> ServerError {
    ServerError {
        code: raised.code().to_owned(),
        message: raised.message().to_owned(),
        detail: raised.detail().map(str::to_owned),
        hint: raised.hint().map(str::to_owned),
        context: raised.r#where().map(str::to_owned),
        schema: raised.schema().map(str::to_owned),
        column: raised.column().map(str::to_owned),
        constraint: raised.constraint().map(str::to_owned),
    }
}

fn kind_of(error: &sqlx::Error) -> ErrorKind {
    match error {
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => {
            ErrorKind::Connection
        }
        sqlx::Error::Encode(_) => ErrorKind::InvalidOptions,
        _ => ErrorKind::Database,
    }
}
