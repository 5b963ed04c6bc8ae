//! Why a command did not finish, and the exit code that says so.

use pgwright::{Error, ErrorKind};
use serde::Serialize;

use crate::interrupt::Interrupt;
use crate::redact::without_passwords;

/// Bad usage. Only the command line shows the message, so it may spell flags.
pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOptions, message)
}

#[derive(Debug, Serialize)]
pub struct Failure {
    kind: &'static str,
    pub message: String,
    #[serde(skip)]
    pub exit_code: u8,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit_code = match error.kind() {
            ErrorKind::InvalidOptions => 2,
            ErrorKind::CommitUnknown => 3,
            _ => 1,
        };
        Self {
            kind: error.kind().as_str(),
            message: without_passwords(error.message_with_flags()),
            exit_code,
        }
    }
}

impl From<Interrupt> for Failure {
    /// Exit code 1 promises that nothing was written, which a signal during COMMIT cannot.
    fn from(interrupt: Interrupt) -> Self {
        let message =
            "interrupted. A write in progress is rolled back, unless its COMMIT was already sent";
        Self {
            kind: "interrupted",
            message: message.to_owned(),
            exit_code: 128 + interrupt as u8,
        }
    }
}
