//! What the user has said about how to read the files.

use crate::error::{Error, OptionName, Result, message};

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
    /// Refuses an option that does not apply to this format, or whose value has no meaning.
    pub fn check(&self, format: Format) -> Result<()> {
        let delimited = matches!(format, Format::Csv | Format::Tsv);
        let text = format != Format::Parquet;
        let options = [
            (OptionName::Null, !self.nulls.is_empty(), delimited),
            (OptionName::Delimiter, self.delimiter.is_some(), delimited),
            (OptionName::SkipRows, self.skip_rows.is_some(), delimited),
            (OptionName::Encoding, self.encoding.is_some(), text),
            (OptionName::DateOrder, self.date_order.is_some(), text),
            (OptionName::Decimal, self.decimal.is_some(), text),
        ];
        for (option, given, applies) in options {
            if given && !applies {
                let family = format.family();
                return Err(Error::invalid_options(message!(
                    "{} does not apply to {family}. Leave it out",
                    option
                )));
            }
        }
        if let Some(mark) = self.decimal
            && !['.', ','].contains(&mark)
        {
            return Err(Error::invalid_options(message!(
                "{} is . or , and not {mark:?}",
                OptionName::Decimal
            )));
        }
        if let Some(mark) = self.delimiter
            && (!mark.is_ascii() || ['"', '\n', '\r', '\0'].contains(&mark))
        {
            return Err(Error::invalid_options(message!(
                "{} is one ASCII character, and no quote or line break; {mark:?} will not do",
                OptionName::Delimiter
            )));
        }
        Ok(())
    }
}
