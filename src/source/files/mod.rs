//! Files and standard input as a source.
//!
//! Every pass over the input goes through the same stages, on a thread of its own (`worker`):
//!
//! | Stage | From | To |
//! |---|---|---|
//! | `list`, `part` | paths, folders or a pipe | files whose bytes can be read again, decompressed |
//! | `text` | bytes | UTF-8 |
//! | `csv`, `json` | UTF-8 | names, and `batch`es of records |
//! | `scan`, `header` | each file's records | one input, in one order of columns |
//! | `spelling` | values as the file spells them | values that the server cannot misread |
//! | `infer` or `transcode` | values | column types, or COPY chunks |
//!
//! Parquet has types of its own, so after `part` it takes Arrow's way.

mod batch;
mod csv;
mod dispatch;
mod feed;
mod findings;
mod header;
mod infer;
mod json;
mod list;
#[cfg(test)]
mod mutate;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod scan;
mod spelling;
mod stamp;
#[cfg(test)]
mod tests;
mod text;
mod transcode;
mod worker;

use std::path::PathBuf;

use super::{Input, Source};
use dispatch::Dispatch;
use list::Location;
use options::Options;
pub use options::{DateOrder, Format};

/// Files, folders or standard input as the rows of a write: CSV, TSV, JSON or Parquet, and the text
/// formats also as gzip or zstd.
///
/// Text is parsed as the type of its column, and a new table gets types inferred from the whole
/// input. The encoding, the delimiter and the spellings of numbers and dates are found from the
/// file. Each has a method here for when the file cannot settle it, and each unusual one is a
/// warning.
///
/// Nothing is read until the write begins, and memory use does not grow with the input. A file
/// that changes before it has been read to its end fails the write.
/// This needs the feature `files`, and `compression` or `parquet` for those formats.
///
/// ```
/// use pgwright::{Files, Source};
///
/// let source = Source::from(Files::new(["january.csv", "february.csv"]).null("NA"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Files {
    locations: Vec<Location>,
    options: Options,
}

impl Files {
    /// These files and folders as one input. They must have the same columns, in any order. A
    /// folder named `dt=2026-01-01` supplies that column.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["january.csv", "archive/"]);
    /// ```
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let locations = paths
            .into_iter()
            .map(|path| Location::Path(path.into()))
            .collect();
        Self {
            locations,
            options: Options::default(),
        }
    }

    /// Standard input. Like any pipe, it is first copied to a temporary file, so that it can be
    /// read more than once.
    ///
    /// ```
    /// # use pgwright::*;
    /// let piped = Files::stdin().format(Format::Json);
    /// ```
    pub fn stdin() -> Self {
        Self {
            locations: vec![Location::Stdin],
            options: Options::default(),
        }
    }

    /// Also reads an unquoted field that is exactly `marker` as NULL. Each call adds a marker.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["orders.csv"]).null("NA").null("-");
    /// ```
    pub fn null(mut self, marker: impl Into<String>) -> Self {
        self.options.nulls.push(marker.into());
        self
    }

    /// Reads every file as this, whatever its extension.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["export.dat"]).format(Format::Tsv);
    /// ```
    pub fn format(mut self, format: Format) -> Self {
        self.options.format = Some(format);
        self
    }

    /// Splits fields at this ASCII character.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["orders.csv"]).delimiter('|');
    /// ```
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.options.delimiter = Some(delimiter);
        self
    }

    /// Decodes the text as this, such as `utf-8`, `utf-16le` or `windows-1252`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["orders.csv"]).encoding("windows-1252");
    /// ```
    pub fn encoding(mut self, label: impl Into<String>) -> Self {
        self.options.encoding = Some(label.into());
        self
    }

    /// Passes over this many lines before the header.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["orders.csv"]).skip_rows(2);
    /// ```
    pub fn skip_rows(mut self, rows: u64) -> Self {
        self.options.skip_rows = Some(rows);
        self
    }

    /// Says how to read dates such as `03/04/2026`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["orders.csv"]).date_order(DateOrder::Dmy);
    /// ```
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.options.date_order = Some(order);
        self
    }

    /// Says which of `.` and `,` is the decimal mark. The other may then group thousands.
    ///
    /// ```
    /// # use pgwright::*;
    /// let files = Files::new(["orders.csv"]).decimal(',');
    /// ```
    pub fn decimal(mut self, mark: char) -> Self {
        self.options.decimal = Some(mark);
        self
    }
}

impl From<Files> for Source<'_> {
    fn from(files: Files) -> Self {
        Self(Input::Feed(Box::new(Dispatch::new(
            files.locations,
            files.options,
        ))))
    }
}

impl Source<'_> {
    /// One file or folder. [`Files`] takes several, and options. Needs the feature `files`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let source = Source::file("orders.csv");
    /// ```
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Files::new([path]).into()
    }
}
