//! The options that say how to read files.

use clap::{Args, ValueEnum};
use pgwright::{DateOrder, Files, Format};
use serde::Deserialize;

use crate::help::INPUT;
use crate::options::Given;
use crate::values::Mark;

#[derive(Clone, Debug, Default, PartialEq, Args, Deserialize)]
#[serde(default)]
pub struct FileOptions {
    /// What the files hold [default: by their extension, else by their content]
    #[arg(long, help_heading = INPUT)]
    format: Option<FormatName>,

    /// Read this unquoted field as NULL, besides the empty one. May be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true, help_heading = INPUT)]
    null: Vec<String>,

    /// The character between fields, or "tab" [default: found from the file]
    #[arg(long, value_name = "CHAR", help_heading = INPUT)]
    delimiter: Option<Mark>,

    /// The text's encoding, such as utf-8, utf-16le or windows-1252 [default: found from the file]
    #[arg(long, value_name = "NAME", help_heading = INPUT)]
    encoding: Option<String>,

    /// How many lines come before the header [default: the title rows]
    #[arg(long, value_name = "N", help_heading = INPUT)]
    skip_rows: Option<u64>,

    /// How to read a date such as 03/04/2026 [default: as the rest of its column shows]
    #[arg(long, value_name = "ORDER", help_heading = INPUT)]
    date_order: Option<OrderName>,

    /// The decimal mark, . or , [default: as each column shows]
    #[arg(long, value_name = "CHAR", help_heading = INPUT)]
    decimal: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FormatName {
    Csv,
    Tsv,
    Json,
    #[value(alias = "ndjson")]
    #[serde(alias = "ndjson")]
    Jsonl,
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OrderName {
    Dmy,
    Mdy,
}

impl Given for Files {}

impl FileOptions {
    pub fn apply(&self, files: Files) -> Files {
        let format = self.format.map(|name| match name {
            FormatName::Csv => Format::Csv,
            FormatName::Tsv => Format::Tsv,
            FormatName::Json | FormatName::Jsonl => Format::Json,
            FormatName::Parquet => Format::Parquet,
        });
        let date_order = self.date_order.map(|name| match name {
            OrderName::Dmy => DateOrder::Dmy,
            OrderName::Mdy => DateOrder::Mdy,
        });
        (self.null.iter().fold(files, Files::null))
            .with(format, Files::format)
            .with(self.delimiter.map(|mark| mark.0), Files::delimiter)
            .with(self.encoding.as_ref(), Files::encoding)
            .with(self.skip_rows, Files::skip_rows)
            .with(date_order, Files::date_order)
            .with(self.decimal.map(|mark| mark.0), Files::decimal)
    }

    /// A flag that was given, for a source that takes none of them to name in its refusal.
    pub fn first_given(&self) -> Option<&'static str> {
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
        let flags = [
            ("--format", format.is_some()),
            ("--null", !null.is_empty()),
            ("--delimiter", delimiter.is_some()),
            ("--encoding", encoding.is_some()),
            ("--skip-rows", skip_rows.is_some()),
            ("--date-order", date_order.is_some()),
            ("--decimal", decimal.is_some()),
        ];
        flags
            .into_iter()
            .find_map(|(flag, given)| given.then_some(flag))
    }
}
