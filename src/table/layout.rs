//! A partition layout: the levels that the option `partition_by` names.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, OptionName, Result, message};

const MAX_MODULUS: u32 = 1024;

/// One level of a layout. Its serialized form is stored with the table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Level {
    pub column: String,
    pub by: Scheme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scheme {
    List,
    Hour,
    Day,
    Month,
    Year,
    Hash(u32),
}

impl Level {
    pub fn list(column: &str) -> Self {
        Self {
            column: column.to_owned(),
            by: Scheme::List,
        }
    }

    /// Reads `dt`, `month(ts)` or `hash(id, 8)`. Text of any other shape is a column's name.
    pub fn parse(text: &str) -> Result<Self> {
        let call = text
            .trim()
            .strip_suffix(')')
            .and_then(|call| call.split_once('('));
        let (function, argument) = call.unwrap_or(("", text));
        let (by, column) = match function.trim().to_ascii_lowercase().as_str() {
            "hour" => (Scheme::Hour, argument),
            "day" => (Scheme::Day, argument),
            "month" => (Scheme::Month, argument),
            "year" => (Scheme::Year, argument),
            "hash" => {
                let parts = argument
                    .rsplit_once(',')
                    .map(|(column, count)| (column, count.trim().parse()));
                let Some((column, Ok(modulus @ 1..=MAX_MODULUS))) = parts else {
                    return Err(Error::invalid_options(message!(
                        "{} {text}: write hash(COLUMN, N), with N from 1 to {MAX_MODULUS}",
                        OptionName::PartitionBy
                    )));
                };
                (Scheme::Hash(modulus), column)
            }
            _ => (Scheme::List, text),
        };
        Ok(Self {
            column: column.to_owned(),
            by,
        })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = &self.column;
        match self.by {
            Scheme::List => f.write_str(column),
            Scheme::Hour => write!(f, "hour({column})"),
            Scheme::Day => write!(f, "day({column})"),
            Scheme::Month => write!(f, "month({column})"),
            Scheme::Year => write!(f, "year({column})"),
            Scheme::Hash(modulus) => write!(f, "hash({column}, {modulus})"),
        }
    }
}

/// The layout that a table was created with. It is kept as JSON in a CHECK constraint that is
/// always true, which needs no ledger, leaves the table's comment to its owner and survives a dump.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RecordedLayout {
    format: u32,
    levels: Vec<Level>,
}

impl RecordedLayout {
    pub const CONSTRAINT: &str = "pgwright_layout";
    const FORMAT: u32 = 1;

    pub fn write(levels: &[Level]) -> String {
        let layout = Self {
            format: Self::FORMAT,
            levels: levels.to_vec(),
        };
        serde_json::json!(layout).to_string()
    }

    pub fn read(json: &str) -> Result<Vec<Level>> {
        match serde_json::from_str(json) {
            Ok(Self {
                format: Self::FORMAT,
                levels,
            }) => Ok(levels),
            _ => Err(Error::new(
                ErrorKind::UnsupportedTarget,
                format!(
                    "this version of pgwright cannot read the layout in constraint {}: {json}. \
                     Upgrade pgwright",
                    Self::CONSTRAINT
                ),
            )),
        }
    }
}
