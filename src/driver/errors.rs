//! Turns the driver's errors into ours.

use tokio_postgres::error::{DbError, Severity, SqlState};

use crate::error::{Error, ErrorKind, ServerError, with_causes};

/// For your own statements in a batch. Do not convert the error of your own COMMIT: a connection
/// that is lost there would be [`ErrorKind::Connection`], though the commit may have happened.
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let ours = match error.as_db_error() {
            Some(raised) => Self::of_server(server_error(raised)),
            None => Self::new(kind_of(&error.to_string()), with_causes(&error)),
        };
        ours.caused_by(error)
    }
}

impl Error {
    /// The server's SQLSTATE, if the server raised this error.
    pub fn sqlstate(&self) -> Option<&SqlState> {
        // The cause may also be the failure of a stream's own query, which says nothing about the
        // write's session.
        self.server()?;
        let cause = self.cause()?;
        #[cfg(feature = "sqlx")]
        if let Some(raised) = cause.downcast_ref::<super::sqlx::errors::Raised>() {
            return Some(&raised.code);
        }
        match cause.downcast_ref::<DbError>() {
            Some(raised) => Some(raised.code()),
            None => cause.downcast_ref::<tokio_postgres::Error>()?.code(),
        }
    }
}

pub(super) fn ends_session(raised: &DbError) -> bool {
    matches!(
        raised.parsed_severity(),
        Some(Severity::Fatal | Severity::Panic)
    ) || raised.severity() == "FATAL"
}

/// The error of a statement that came after the server had ended the session for this reason.
pub(super) fn of_ended_session(raised: DbError) -> Error {
    let error = Error::of_server(server_error(&raised)).caused_by(raised);
    let message = format!("the server ended the session: {error}");
    error.restated(ErrorKind::Connection, message)
}

fn server_error(raised: &DbError) -> ServerError {
    ServerError {
        code: raised.code().code().to_owned(),
        message: raised.message().to_owned(),
        detail: raised.detail().map(str::to_owned),
        hint: raised.hint().map(str::to_owned),
        context: raised.where_().map(str::to_owned),
        schema: raised.schema().map(str::to_owned),
        column: raised.column().map(str::to_owned),
        constraint: raised.constraint().map(str::to_owned),
    }
}

/// The driver has no kinds to ask for, so this goes by its words.
fn kind_of(words: &str) -> ErrorKind {
    let says = |starts: &[&str]| starts.iter().any(|start| words.starts_with(start));
    if says(&[
        "error serializing",
        "expected ",
        "error encoding",
        "invalid connection string",
    ]) {
        ErrorKind::InvalidOptions
    } else if says(&["error deserializing", "invalid column", "query returned"]) {
        ErrorKind::Database
    } else {
        ErrorKind::Connection
    }
}
