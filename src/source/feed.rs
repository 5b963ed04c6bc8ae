//! What every client-side source looks like to the writer: named columns, then chunks of COPY rows.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use postgres_types::Type;

use crate::error::{Place, Result};
use crate::table::types::ColumnType;

/// The column that says which values a row lacks. See [`Feed::mark_absent`].
pub(crate) const ABSENT: &str = "pgwright_absent";

/// Rows that the client reads and encodes. The writer calls `open`, perhaps `infer`, `start`, and
/// then `next` until it gives `None`.
pub(crate) trait Feed: Send {
    /// The source's columns, named exactly as the source spells them. No columns at all means an
    /// input with no rows that cannot name any.
    fn open(&mut self) -> BoxFuture<'_, Result<Vec<SourceColumn>>>;

    /// Asks the source to say which values each row lacks, and returns whether it will. Call it
    /// before `open`, any number of times.
    ///
    /// If it will, `open` lists [`ABSENT`] after the source's own columns, unless there are none,
    /// and `start` takes `text` for it. Its value has a character for each other column, in order:
    /// `1` if the row lacks the value, which is then NULL, and else `0`.
    ///
    /// Files always will, since their format is known only once they are open. Only JSON has a `1`.
    fn mark_absent(&mut self) -> bool {
        false
    }

    /// The columns that some row is known to lack. JSON files know them all once they are open.
    fn absent_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether `open` has nothing to wait for, such as the end of a pipe.
    fn opens_at_once(&self) -> bool {
        true
    }

    /// A type for each of these [`Declared::Text`] columns (by position), from the whole input,
    /// spelt as `format_type` would.
    fn infer<'a>(&'a mut self, columns: &'a [usize]) -> BoxFuture<'a, Result<Vec<String>>>;

    /// Begins at the first row, encoding each source column for the type at its position.
    fn start(&mut self, types: &[ColumnType]) -> Result<()>;

    /// The next chunk, which is never empty.
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Chunk>>>;

    /// Whether `open` and `start` may be called again after rows were read.
    fn replayable(&self) -> bool;

    /// Every departure from the defaults that reading has made so far.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct SourceColumn {
    pub name: String,
    pub declared: Declared,
}

impl SourceColumn {
    /// The column [`ABSENT`].
    pub(super) fn absent() -> Self {
        Self {
            name: ABSENT.to_owned(),
            declared: Declared::Typed("text".to_owned()),
        }
    }
}

/// What a source can say about a column's type.
#[derive(Clone, Debug)]
pub(crate) enum Declared {
    /// Nothing: the values are text, parsed as whatever type the column has.
    Text,
    /// A type spelt as `format_type` would. Here `text` also fits enum, uuid, json and jsonb.
    Typed(String),
    /// A Rust field.
    Rust {
        /// Whether the field can be encoded for a type. A string also takes enum, uuid, json and
        /// jsonb.
        fits: fn(&Type) -> bool,
        /// The type that the user wrote for it, in any spelling that Postgres takes.
        stated: Option<&'static str>,
        /// The type that a new column gets if none is stated, spelt as `format_type` would.
        natural: Option<&'static str>,
    },
}

/// The two COPY formats. Each chunk picks its own, so a value that no encoder of ours takes can
/// go through the server's text input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CopyFormat {
    /// Each row is a field count and length-prefixed fields. No file header or trailer.
    Binary,
    /// Each row is tab-separated, backslash-escaped fields and a newline.
    Text,
}

/// About a megabyte of encoded rows, all from one origin.
#[derive(Debug)]
pub(crate) struct Chunk {
    pub format: CopyFormat,
    pub data: Vec<u8>,
    /// For each row, where it ends in `data`.
    pub ends: Vec<usize>,
    /// For each row, its line or row number in `origin`, counted from 1.
    pub places: Vec<u64>,
    pub origin: Arc<Origin>,
}

impl Chunk {
    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts
            .zip(&self.ends)
            .map(|(start, end)| &self.data[*start..*end])
    }
}

/// Where rows came from, for error messages.
#[derive(Debug)]
pub(crate) struct Origin {
    pub file: Option<String>,
    /// What a place counts: `line` or `row`.
    pub unit: &'static str,
}

impl Origin {
    /// Such as `orders.csv, line 7` or `row 3`.
    pub fn place(&self, number: u64) -> Place {
        Place {
            file: self.file.clone(),
            unit: self.unit,
            number,
            // A file may not be the first of its input.
            row: self.file.is_none().then_some(number),
        }
    }
}
