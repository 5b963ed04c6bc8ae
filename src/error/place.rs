//! Where in the input something is.

use std::fmt;

/// It shows as `orders.csv, line 7` or `row 3`.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub file: Option<String>,
    /// What `number` counts: `line` or `row`.
    pub unit: &'static str,
    /// Counted from 1, in the file if there is one.
    pub number: u64,
    /// The row's position in the whole input, if that is known.
    pub row: Option<u64>,
}

impl Place {
    /// The place of a row in an input that is not made of files.
    pub fn of_row(row: u64) -> Self {
        Self {
            file: None,
            unit: "row",
            number: row,
            row: Some(row),
        }
    }

    /// The same place, known to be this row of the whole input.
    pub fn numbered(self, row: u64) -> Self {
        Self {
            row: Some(row),
            ..self
        }
    }

    pub(super) fn line(&self) -> Option<u64> {
        (self.unit == "line").then_some(self.number)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}, ")?;
        }
        write!(f, "{} {}", self.unit, self.number)
    }
}
