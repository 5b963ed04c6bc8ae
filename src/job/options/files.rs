//! The options that say how to read files.

use serde::Deserialize;

use super::choices::{FormatName, OrderName};
use super::given::Given;
#[cfg(feature = "cli")]
use super::headings;
use super::values::Mark;
use crate::error::OptionName;
use crate::source::Files;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
pub(super) struct FileOptions {
    /// What the files hold [default: by their extension, else by their content]
    #[cfg_attr(feature = "cli", arg(long, help_heading = headings::INPUT))]
    format: Option<FormatName>,

    /// Read this unquoted field as NULL, besides the empty one. May be repeated
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT", allow_negative_numbers = true, help_heading = headings::INPUT))]
    null: Vec<String>,

    /// The character between fields, or "tab" [default: found from the file]
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHAR", help_heading = headings::INPUT))]
    delimiter: Option<Mark>,

    /// The text's encoding, such as utf-8, utf-16le or windows-1252 [default: found from the file]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = headings::INPUT))]
    encoding: Option<String>,

    /// How many lines come before the header [default: the title rows]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = headings::INPUT))]
    skip_rows: Option<u64>,

    /// How to read a date such as 03/04/2026 [default: as the rest of its column shows]
    #[cfg_attr(feature = "cli", arg(long, value_name = "ORDER", help_heading = headings::INPUT))]
    date_order: Option<OrderName>,

    /// The decimal mark, . or , [default: as each column shows]
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHAR", help_heading = headings::INPUT))]
    decimal: Option<Mark>,
}

impl FileOptions {
    pub fn apply(&self, files: Files) -> Files {
        let files = self.null.iter().fold(files, Files::null);
        files
            .with(self.format.map(Into::into), Files::format)
            .with(self.delimiter.map(|mark| mark.0), Files::delimiter)
            .with(self.encoding.as_ref(), Files::encoding)
            .with(self.skip_rows, Files::skip_rows)
            .with(self.date_order.map(Into::into), Files::date_order)
            .with(self.decimal.map(|mark| mark.0), Files::decimal)
    }

    /// An option that was given, for a source that takes none of them to name in its refusal.
    pub fn first_given(&self) -> Option<OptionName> {
        // With no `..`, a new option does not compile until it is listed here.
        let Self {
            format,
            null,
            delimiter,
            encoding,
            skip_rows,
            date_order,
            decimal,
        } = self;
        let options = [
            (OptionName::Format, format.is_some()),
            (OptionName::Null, !null.is_empty()),
            (OptionName::Delimiter, delimiter.is_some()),
            (OptionName::Encoding, encoding.is_some()),
            (OptionName::SkipRows, skip_rows.is_some()),
            (OptionName::DateOrder, date_order.is_some()),
            (OptionName::Decimal, decimal.is_some()),
        ];
        options
            .into_iter()
            .find_map(|(option, given)| given.then_some(option))
    }
}
