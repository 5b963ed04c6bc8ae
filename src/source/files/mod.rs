//! Files and standard input as a source.
//!
//! Every pass over the input goes through the same stages, on a thread of its own (`worker`):
//!
//! | Stage | From | To |
//! |---|---|---|
//! | `bytes` | a path or a pipe | UTF-8 bytes that can be read again |
//! | `csv` | bytes | a header and `batch`es of records |
//! | `scan`, `header` | each file's records | one input, in one order of columns |
//! | `spelling` | values as the file spells them | values that the server cannot misread |
//! | `infer` or `transcode` | values | column types, or COPY chunks |

mod batch;
mod bytes;
mod csv;
mod feed;
mod header;
mod infer;
mod options;
mod scan;
mod spelling;
#[cfg(test)]
mod tests;
mod transcode;
mod worker;

use std::path::PathBuf;

use super::{Input, Source};
use bytes::Location;
use feed::FileFeed;
use options::Options;

/// CSV files, or standard input, as the rows of a write.
///
/// Each file is UTF-8, separated by commas, and starts with a header. As in COPY, an unquoted empty
/// field is NULL, `""` is the empty string, and nothing is trimmed. A value is parsed as the type of
/// its column. A new table gets types inferred from the whole input.
///
/// Nothing is read until the write begins, and memory use does not grow with the input.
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
    /// These files as one input. They must have the same columns, in any order.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let locations = paths.into_iter().map(|path| Location::Path(path.into())).collect();
        Self { locations, options: Options::default() }
    }

    /// Standard input. Like any pipe, it is first copied to a temporary file, so that it can be read
    /// more than once.
    pub fn stdin() -> Self {
        Self { locations: vec![Location::Stdin], options: Options::default() }
    }

    /// Also reads an unquoted field that is exactly `marker` as NULL. Each call adds a marker.
    pub fn null(mut self, marker: impl Into<String>) -> Self {
        self.options.nulls.push(marker.into());
        self
    }
}

impl From<Files> for Source<'_> {
    fn from(files: Files) -> Self {
        Self(Input::Feed(Box::new(FileFeed::new(files.locations, files.options))))
    }
}

impl Source<'_> {
    /// One CSV file. [`Files`] takes several, and options.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Files::new([path]).into()
    }
}
