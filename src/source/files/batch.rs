//! Records of text values: what every file format is read into.

use std::sync::Arc;

use crate::error::{Error, Message, Place, message};
use crate::source::chunk::shown;
use crate::source::feed::{ABSENT, Origin};

/// Where a value lies in its batch's text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span of a NULL. It lies outside any text, so looking it up gives `None`.
    pub const NULL: Self = Self {
        start: u32::MAX,
        end: u32::MAX,
    };

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// About a chunk's worth of records from one file. There is at least one, and no value holds a NUL.
pub(super) struct Batch {
    pub origin: Arc<Origin>,
    /// The name of each column. There is at least one.
    pub names: Arc<[String]>,
    pub text: String,
    /// Where each value lies in `text`: record after record, with a span for each column.
    pub spans: Vec<Span>,
    /// The line on which each record starts.
    pub places: Vec<u64>,
    /// How many records of the input come before these.
    pub rows_before: u64,
    /// `None` for JSON.
    pub delimiter: Option<u8>,
    /// For JSON, what each span was. Empty for CSV.
    pub kinds: Vec<Kind>,
}

/// What JSON says of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A number, a boolean or null; or a folder's value, which could be anything.
    Plain,
    String,
    /// An object or an array.
    Nested,
    /// The object lacks the key. Its span is NULL.
    Absent,
}

impl Batch {
    /// Each record's place and values.
    pub fn records(&self) -> impl Iterator<Item = (u64, impl Iterator<Item = Option<&str>>)> {
        let records = self.spans.chunks_exact(self.names.len());
        let values = records.map(|spans| spans.iter().map(|span| self.text.get(span.range())));
        self.places.iter().copied().zip(values)
    }

    /// Makes column `n` the one that was at `order[n]`.
    pub fn reorder(&mut self, order: &[usize], names: &Arc<[String]>) {
        if !order.is_sorted() {
            let records = self.spans.chunks_exact(order.len());
            self.spans = records
                .flat_map(|spans| order.iter().map(|&from| spans[from]))
                .collect();
        }
        self.names = Arc::clone(names);
    }

    /// Gives every record these further values. `names` has theirs last.
    pub fn append(&mut self, values: &[Option<&str>], names: &Arc<[String]>) {
        if values.is_empty() {
            return;
        }
        let mut added = Vec::new();
        for value in values {
            let Some(value) = value else {
                added.push(Span::NULL);
                continue;
            };
            let start = self.text.len() as u32;
            self.text.push_str(value);
            let end = self.text.len() as u32;
            added.push(Span { start, end });
        }
        let width = self.names.len();
        let plain = vec![Kind::Plain; added.len()];
        self.spans = self
            .spans
            .chunks_exact(width)
            .flat_map(|own| own.iter().chain(&added))
            .copied()
            .collect();
        self.kinds = self
            .kinds
            .chunks_exact(width)
            .flat_map(|own| own.iter().chain(&plain))
            .copied()
            .collect();
        self.names = Arc::clone(names);
    }

    /// Adds the column [`ABSENT`]. It is the last step, after which the kinds are gone.
    pub fn mark_absent(&mut self) {
        let width = self.names.len();
        let kinds = std::mem::take(&mut self.kinds);
        let mut spans = Vec::with_capacity(self.spans.len() + self.places.len());
        for (record, own) in self.spans.chunks_exact(width).enumerate() {
            let start = self.text.len() as u32;
            for at in record * width..(record + 1) * width {
                let is_absent = kinds.get(at) == Some(&Kind::Absent);
                self.text.push(if is_absent { '1' } else { '0' });
            }
            let end = self.text.len() as u32;
            spans.extend_from_slice(own);
            spans.push(Span { start, end });
        }
        self.spans = spans;
        let names = self.names.iter().cloned();
        self.names = names.chain([ABSENT.to_owned()]).collect();
    }

    /// Where the record at this position is.
    pub fn place(&self, record: usize) -> Place {
        let row = self.rows_before + record as u64 + 1;
        self.origin.place(self.places[record]).numbered(row)
    }

    pub fn bad_value(
        &self,
        record: usize,
        column: usize,
        value: &str,
        why: impl Into<Message>,
    ) -> Error {
        bad_value(&self.place(record), &self.names[column], value, why)
    }
}

/// The error for one value. `why` continues a sentence whose subject is the value.
pub(super) fn bad_value(
    place: &Place,
    column: &str,
    value: &str,
    why: impl Into<Message>,
) -> Error {
    let value = shown(value);
    Error::input(message!("{value} {}", why.into())).at_value(place, column)
}
