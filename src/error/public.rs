//! Words an error for someone who may see nothing of the database.
//!
//! The text is built from parts that are known to be safe. It takes nothing from the message, which
//! may quote anything.

use super::kind::ErrorKind;

/// All that the text may tell.
pub(super) struct SafeParts<'a> {
    pub kind: ErrorKind,
    pub row: Option<u64>,
    pub column: Option<&'a str>,
    pub constraint: Option<&'a str>,
    /// The SQLSTATE, or nothing.
    pub code: &'a str,
}

impl SafeParts<'_> {
    pub fn in_words(&self) -> String {
        let row = self.row_or("a row");
        let column = self.in_column();
        match self.kind {
            ErrorKind::InvalidInput if self.code.starts_with("23") => self.violation(),
            ErrorKind::InvalidInput => self.invalid_input(),
            ErrorKind::Constraint => self.violation(),
            ErrorKind::Database if self.code.starts_with("22") => {
                format!("{row} has {}{column}", self.bad_value())
            }
            ErrorKind::SchemaMismatch => {
                format!("the input's columns differ from the table's{column}")
            }
            ErrorKind::PartitionMismatch => {
                format!(
                    "{} does not fit the table's partitions",
                    self.row_or("the input")
                )
            }
            ErrorKind::OutsidePredicate => format!("{row} is outside what this write may change"),
            ErrorKind::DuplicateKey => format!("{row} has the same key as another row"),
            ErrorKind::NullKey => format!("{row} has no value for its key{column}"),
            ErrorKind::InvalidOptions => "the write is not set up correctly".into(),
            ErrorKind::UnsupportedTarget => "the table cannot take this write".into(),
            ErrorKind::Guard => "a limit on the write stopped it".into(),
            ErrorKind::Permission => "the write is not permitted".into(),
            ErrorKind::Conflict => "other work was in the way of the write. Try again".into(),
            ErrorKind::Connection => "the database is not available. Try again".into(),
            ErrorKind::Database => format!("the database refused {}", self.row_or("the write")),
            ErrorKind::CommitUnknown => "it is not known whether the write was saved".into(),
        }
    }

    fn row_or(&self, otherwise: &str) -> String {
        self.row
            .map_or_else(|| otherwise.to_owned(), |row| format!("row {row}"))
    }

    fn in_column(&self) -> String {
        self.column
            .map_or_else(String::new, |name| format!(" in column {name:?}"))
    }

    fn invalid_input(&self) -> String {
        if self.column.is_none() {
            return format!("{} is not valid", self.row_or("the input"));
        }
        let row = self.row_or("a row");
        format!("{row} has {}{}", self.bad_value(), self.in_column())
    }

    fn bad_value(&self) -> &'static str {
        match self.code {
            "22001" => "a value that is too long",
            "22003" | "22008" => "a value that is out of range",
            _ => "an invalid value",
        }
    }

    fn violation(&self) -> String {
        let sort = match self.code {
            "23502" => {
                return format!("{} lacks a value{}", self.row_or("a row"), self.in_column());
            }
            "23001" | "23503" => "foreign key constraint",
            "23505" => "unique constraint",
            "23514" => "check constraint",
            "23P01" => "exclusion constraint",
            _ => "constraint",
        };
        let subject = self.row_or("the write");
        let column = self.in_column();
        match self.constraint {
            Some(name) => format!("{subject} violates the {sort} {name:?}{column}"),
            None => format!("{subject} violates a constraint{column}"),
        }
    }
}
