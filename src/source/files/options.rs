//! What the user has said about how to read the files.

use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub format: Option<Format>,
    /// Unquoted fields that mean NULL, besides the empty one.
    pub nulls: Vec<String>,
    pub delimiter: Option<char>,
    pub encoding: Option<String>,
    pub skip_rows: Option<u64>,
    pub date_order: Option<DateOrder>,
    pub decimal: Option<char>,
}

/// What a file holds.
///
/// ```
/// # use pgwright::*;
/// let files = Files::new(["export.dat"]).format(Format::Csv);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Delimited text with a header. The delimiter is a comma unless the file shows another.
    Csv,
    /// The same with tabs.
    Tsv,
    /// Objects, one after another as in JSON Lines, or in one array.
    Json,
    /// Parquet. It needs the `parquet` feature.
    Parquet,
}

/// How to read a date such as `03/04/2026`.
///
/// ```
/// # use pgwright::*;
/// let files = Files::new(["orders.csv"]).date_order(DateOrder::Mdy);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
}

impl Format {
    /// The files of one input are all of one family.
    pub(super) fn family(self) -> &'static str {
        match self {
            Self::Csv | Self::Tsv => "CSV",
            Self::Json => "JSON",
            Self::Parquet => "Parquet",
        }
    }
}

impl Options {
    /// Refuses what has no meaning, or none for this format.
    pub fn check(&self, format: Format) -> Result<()> {
        let (delimited, text) = (
            matches!(format, Format::Csv | Format::Tsv),
            format != Format::Parquet,
        );
        let options = [
            ("--null", !self.nulls.is_empty(), delimited),
            ("--delimiter", self.delimiter.is_some(), delimited),
            ("--skip-rows", self.skip_rows.is_some(), delimited),
            ("--encoding", self.encoding.is_some(), text),
            ("--date-order", self.date_order.is_some(), text),
            ("--decimal", self.decimal.is_some(), text),
        ];
        if let Some((flag, ..)) = options
            .iter()
            .find(|(_, given, applies)| *given && !applies)
        {
            return Err(Error::invalid_options(format!(
                "{flag} does not apply to {}. Leave it out",
                format.family()
            )));
        }
        match (self.decimal, self.delimiter) {
            (Some(mark), _) if !['.', ','].contains(&mark) => Err(Error::invalid_options(format!(
                "--decimal is . or , and not {mark:?}"
            ))),
            (_, Some(mark)) if !mark.is_ascii() || ['"', '\n', '\r', '\0'].contains(&mark) => {
                Err(Error::invalid_options(format!(
                    "--delimiter is one ASCII character, and no quote or line break; {mark:?} will not do"
                )))
            }
            _ => Ok(()),
        }
    }
}
