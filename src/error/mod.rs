//! The one error type, and the kinds that tell a caller what to do next.

mod message;
mod option_name;

use std::fmt;

use tokio_postgres::error::{DbError, SqlState};

pub(crate) use message::{Message, message};
pub use option_name::OptionName;

/// A result whose error is pgwright's [`Error`].
///
/// ```
/// # use pgwright::*;
/// fn orders() -> Result<Target> {
///     Target::new("shop.orders")
/// }
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. The message says what, where and what to do; [`Error::kind`] is for programs.
///
/// Unless the kind is [`ErrorKind::CommitUnknown`], nothing was written.
///
/// ```
/// # use pgwright::*;
/// let error = Target::new("two words").unwrap_err();
/// assert_eq!((error.kind(), error.is_retryable(), error.sqlstate()), (ErrorKind::InvalidOptions, false, None));
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Repr>);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Repr {
    kind: ErrorKind,
    message: Message,
    #[source]
    cause: Option<Cause>,
    retry: Option<Retry>,
}

/// As a direct cause, its SQLSTATE would pass for that of the write's own session: a deadlock to
/// retry, say, or a lock timeout on the target.
#[derive(Debug, thiserror::Error)]
#[error("the stream's own query failed")]
struct Upstream(#[source] tokio_postgres::Error);

/// Why a write that failed may succeed if pgwright itself runs it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    /// It got in another writer's way, and should now keep other writers out.
    Alone,
    /// A session that ignores our advisory locks changed the rows under it.
    Stale,
    /// The table is no longer the one that the rows were staged for.
    Restage,
    /// A fast path met something that it cannot handle.
    Careful,
    /// Citus must go on with several connections to a worker, since the transaction has used them.
    Parallel,
}

/// What went wrong, in terms of what a caller can do about it.
///
/// ```
/// # use pgwright::*;
/// assert_eq!(ErrorKind::DuplicateKey.as_str(), "duplicate_key");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options contradict each other, the mode or the source.
    InvalidOptions,
    /// The source cannot be read, or a value is not of its column's type.
    InvalidInput,
    /// The source's columns differ from the table's.
    SchemaMismatch,
    /// The table is partitioned differently, or no partition can hold a row.
    PartitionMismatch,
    /// An input row does not satisfy the write's predicate.
    OutsidePredicate,
    /// Two input rows have the same key.
    DuplicateKey,
    /// An input row has NULL in its key.
    NullKey,
    /// One of the table's own constraints refused a row.
    Constraint,
    /// The target cannot take this write.
    UnsupportedTarget,
    /// A guard or a cap stopped the write.
    Guard,
    /// The role lacks a privilege.
    Permission,
    /// Another session was in the way. Try again.
    Conflict,
    /// The server could not be reached, or the connection was lost. Try again.
    Connection,
    /// Anything else that the server refused.
    Database,
    /// The connection was lost during COMMIT, and the server could not be asked how it ended.
    CommitUnknown,
}

impl ErrorKind {
    /// The kind's name in JSON output, such as `invalid_input`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidOptions => "invalid_options",
            Self::InvalidInput => "invalid_input",
            Self::SchemaMismatch => "schema_mismatch",
            Self::PartitionMismatch => "partition_mismatch",
            Self::OutsidePredicate => "outside_predicate",
            Self::DuplicateKey => "duplicate_key",
            Self::NullKey => "null_key",
            Self::Constraint => "constraint",
            Self::UnsupportedTarget => "unsupported_target",
            Self::Guard => "guard",
            Self::Permission => "permission",
            Self::Conflict => "conflict",
            Self::Connection => "connection",
            Self::Database => "database",
            Self::CommitUnknown => "commit_unknown",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Error {
    /// An error of your own, for a custom mode or a program built on the library.
    ///
    /// ```
    /// # use pgwright::*;
    /// let error = Error::new(ErrorKind::Guard, "the feed is a week old");
    /// assert_eq!(error.to_string(), "the feed is a week old");
    /// ```
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::of(kind, message.into())
    }

    /// The same with a message that may name options.
    pub(crate) fn of(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self(Box::new(Repr {
            kind,
            message: message.into(),
            cause: None,
            retry: None,
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The options that the message names, in order: the one at fault, or one that gets past the error.
    ///
    /// ```
    /// # use pgwright::*;
    /// let load = Load::new(Target::new("orders")?, Mode::append()).max_delete(5);
    /// let error = load.compile(&Schema::new([("id", "bigint")]), ServerVersion::V18).unwrap_err();
    /// assert_eq!(error.options(), [OptionName::MaxDelete]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn options(&self) -> &[OptionName] {
        &self.0.message.options
    }

    /// The message as the command line gives it, where `max_delete` is `--max-delete`.
    pub fn message_with_flags(&self) -> &str {
        &self.0.message.with_flags
    }

    /// The server's SQLSTATE, if the server raised this error.
    pub fn sqlstate(&self) -> Option<&SqlState> {
        self.server().map(DbError::code)
    }

    /// Whether the same call may succeed if it is simply made again.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Conflict | ErrorKind::Connection)
    }

    pub(crate) fn invalid_options(message: impl Into<Message>) -> Self {
        Self::of(ErrorKind::InvalidOptions, message)
    }

    pub(crate) fn input(message: impl Into<Message>) -> Self {
        Self::of(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unsupported(message: impl Into<Message>) -> Self {
        Self::of(ErrorKind::UnsupportedTarget, message)
    }

    /// The failure of a stream that the user gave as a source.
    pub(crate) fn of_stream(cause: Cause) -> Self {
        let error = Self::input(format!("the stream failed: {}", with_causes(&*cause)));
        match cause.downcast::<tokio_postgres::Error>() {
            Ok(driver) => error.caused_by(Upstream(*driver)),
            Err(other) => error.caused_by(other),
        }
    }

    pub(crate) fn caused_by(mut self, cause: impl Into<Cause>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }

    /// A [`ErrorKind::Conflict`] that is worth another try before the caller hears of it.
    pub(crate) fn conflict(retry: Retry, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message).with_retry(retry)
    }

    pub(crate) fn with_retry(mut self, retry: Retry) -> Self {
        self.0.retry = Some(retry);
        self
    }

    pub(crate) fn retry(&self) -> Option<Retry> {
        self.0.retry.or(match self.code() {
            "40P01" => Some(Retry::Alone),
            "40001" => Some(Retry::Stale),
            _ => None,
        })
    }

    /// Puts `remedy` after the message, and makes it of this kind.
    pub(crate) fn advise(self, kind: ErrorKind, remedy: impl Into<Message>) -> Self {
        let message = message!("{}. {}", self, remedy.into());
        self.restated(kind, message)
    }

    /// Puts `remedy` after the message if a privilege was lacking.
    pub(crate) fn if_denied(self, remedy: &str) -> Self {
        if self.kind() == ErrorKind::Permission {
            self.advise(ErrorKind::Permission, remedy)
        } else {
            self
        }
    }

    /// Blames `option` if the server could not make sense of the SQL that it gave.
    pub(crate) fn blame(self, option: impl Into<Message>) -> Self {
        if self.kind() != ErrorKind::Database
            || !["42", "22", "0A", "3F"]
                .iter()
                .any(|class| self.in_class(class))
        {
            return self;
        }
        let message = message!("{}: {}", option.into(), self);
        self.restated(ErrorKind::InvalidOptions, message)
    }

    /// The same cause under another kind and message.
    pub(crate) fn restated(mut self, kind: ErrorKind, message: impl Into<Message>) -> Self {
        self.0.kind = kind;
        self.0.message = message.into();
        self
    }

    /// Puts `place` in front of the message.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = message!("{place}: {}", self.0.message);
        self
    }

    pub(crate) fn server(&self) -> Option<&DbError> {
        self.0
            .cause
            .as_ref()?
            .downcast_ref::<tokio_postgres::Error>()?
            .as_db_error()
    }

    /// Whether the server raised an error of this two-character SQLSTATE class.
    pub(crate) fn in_class(&self, class: &str) -> bool {
        self.code().starts_with(class)
    }

    /// The SQLSTATE, or nothing.
    pub(crate) fn code(&self) -> &str {
        self.sqlstate().map_or("", SqlState::code)
    }
}

impl From<&Error> for Message {
    fn from(error: &Error) -> Self {
        error.0.message.clone()
    }
}

/// For your own statements in a batch. Do not convert the error of your own COMMIT: a connection that is lost
/// there would be [`ErrorKind::Connection`], though the commit may have happened.
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let (kind, message) = match error.as_db_error() {
            Some(server) => (kind_of(server), words_of(server)),
            None => (kind_of_driver(&error.to_string()), with_causes(&error)),
        };
        Self::new(kind, message).caused_by(error)
    }
}

/// The driver has no kinds to ask for, so this goes by its words.
fn kind_of_driver(words: &str) -> ErrorKind {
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

fn kind_of(error: &DbError) -> ErrorKind {
    match error.code().code() {
        "42501" => ErrorKind::Permission,
        "40001" | "40P01" | "55P03" => ErrorKind::Conflict,
        "57P01" | "57P02" | "57P03" | "57P05" | "53300" | "25P03" | "25P04" => {
            ErrorKind::Connection
        }
        // A row that no partition takes is a check violation that names no constraint.
        "23514" if error.constraint().is_none() => ErrorKind::PartitionMismatch,
        code if code.starts_with("23") => ErrorKind::Constraint,
        code if code.starts_with("08") && code != "08P01" => ErrorKind::Connection,
        _ => ErrorKind::Database,
    }
}

/// The server's message with its detail and hint. The driver's own `Display` is just "db error".
fn words_of(error: &DbError) -> String {
    let parts = [Some(error.message()), error.detail(), error.hint()];
    let parts: Vec<&str> = parts
        .into_iter()
        .flatten()
        .map(|part| part.trim_end_matches('.'))
        .collect();
    parts.join(". ")
}

/// An error and everything beneath it, on one line.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
