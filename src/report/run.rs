//! What the ledger keeps of a run beside its counts: what set it off, and why it failed.

use serde::{Deserialize, Serialize};

use super::PartitionValues;
use crate::error::Error;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunOrigin {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Trigger>,
}

/// The partition whose event a job was run for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trigger {
    pub table: String,
    pub values: PartitionValues,
}

/// The error of a run that has failed, as the ledger keeps it.
///
/// ```no_run
/// # use pgwright::*;
/// # fn example(run: Report) {
/// if let Some(error) = run.error() {
///     println!("{}: {}", error.kind(), error.message());
/// }
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedError {
    kind: String,
    message: String,
}

impl RecordedError {
    pub(crate) fn of(error: &Error) -> Self {
        Self {
            kind: error.kind().to_string(),
            message: error.message_with_flags().replace('\0', " "),
        }
    }

    /// As [`ErrorKind::as_str`](crate::ErrorKind::as_str) gives it. It is text, since a later version
    /// may have recorded a kind that this one lacks.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// As [`Error::message_with_flags`] gave it.
    pub fn message(&self) -> &str {
        &self.message
    }
}
