//! An error as the server raised it.

use super::kind::ErrorKind;

#[derive(Clone, Debug, Default)]
pub(crate) struct ServerError {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// What the server was doing, such as `COPY t, line 3, column c`.
    pub context: Option<String>,
    pub schema: Option<String>,
    pub column: Option<String>,
    pub constraint: Option<String>,
}

impl ServerError {
    pub fn kind(&self) -> ErrorKind {
        match self.code.as_str() {
            "42501" => ErrorKind::Permission,
            "40001" | "40P01" | "55P03" => ErrorKind::Conflict,
            "57P01" | "57P02" | "57P03" | "57P05" | "53300" | "25P03" | "25P04" => {
                ErrorKind::Connection
            }
            // Too many columns.
            "54011" => ErrorKind::InvalidInput,
            // A row that no partition takes is a check violation that names no constraint.
            "23514" if self.constraint.is_none() => ErrorKind::PartitionMismatch,
            code if code.starts_with("23") => ErrorKind::Constraint,
            code if code.starts_with("08") && code != "08P01" => ErrorKind::Connection,
            _ => ErrorKind::Database,
        }
    }

    /// The message with its detail and hint.
    pub fn in_words(&self) -> String {
        let parts = [&self.message]
            .into_iter()
            .chain(&self.detail)
            .chain(&self.hint);
        let parts: Vec<&str> = parts.map(|part| part.trim_end_matches('.')).collect();
        parts.join(". ")
    }
}
