//! Records of text values: what every file format is read into.

use std::sync::Arc;

use super::columns::Supply;
use super::faults::{Faults, reject};
use crate::error::{Error, Message, Place, Result, message};
use crate::source::chunk::shown;
use crate::source::feed::{ABSENT, Origin, Reject};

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

/// About a chunk's worth of records from one file. Unless it has `faults`, there is at least one, and
/// no value holds a NUL.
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
    /// The columns that the file does not have. Their spans are NULL.
    pub lacking: Vec<usize>,
    pub faults: Faults,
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

    /// Each value of a column that is not NULL, with the index of its span.
    #[inline]
    pub fn values(&self, column: usize) -> impl Iterator<Item = (usize, &str)> {
        let indexes = (column..self.spans.len()).step_by(self.names.len());
        indexes.filter_map(|at| Some((at, self.text.get(self.spans[at].range())?)))
    }

    /// The position of the record that has the span at this index.
    pub fn record_of(&self, span: usize) -> usize {
        span / self.names.len()
    }

    /// Replaces each value of a column for which `change` gives another. That gets the index of the
    /// value's span too.
    #[inline]
    pub fn rewrite(
        &mut self,
        column: usize,
        mut change: impl FnMut(&Self, usize, &str) -> Result<Option<String>>,
    ) -> Result<()> {
        let mut added = String::new();
        let mut moved = Vec::new();
        for (at, value) in self.values(column) {
            let tolerate = |error| self.tolerate(at, error).map(|()| None);
            let Some(new) = change(self, at, value).or_else(tolerate)? else {
                continue;
            };
            let start = self.text.len() + added.len();
            added.push_str(&new);
            let Ok(end) = u32::try_from(start + new.len()) else {
                let place = self.place(self.record_of(at));
                return Err(Error::input(format!("{place} is too long")).located(&place));
            };
            let start = start as u32;
            moved.push((at, Span { start, end }));
        }
        self.text.push_str(&added);
        for (at, span) in moved {
            self.spans[at] = span;
        }
        Ok(())
    }

    /// Takes the error for the value whose span is at this index, or returns it.
    #[cold]
    pub fn tolerate(&self, span: usize, error: Error) -> Result<()> {
        self.faults.note(self.record_of(span), error)
    }

    /// Removes the records that have an error, and returns them with those that were skipped.
    pub fn take_rejects(&mut self) -> Vec<Reject> {
        let errors = self.faults.take_noted();
        let mut rejects = self.faults.take_skipped();
        if errors.is_empty() {
            return rejects;
        }
        for (record, error) in &errors {
            rejects.push(reject(self.place(*record), error));
        }
        let is_kept =
            Vec::from_iter((0..self.places.len()).map(|record| !errors.contains_key(&record)));
        keep(&mut self.spans, self.names.len(), &is_kept);
        keep(&mut self.kinds, self.names.len(), &is_kept);
        keep(&mut self.places, 1, &is_kept);
        rejects
    }

    /// Gives the batch the columns `names`, each with what its supply says.
    pub fn arrange(&mut self, supplies: &[Supply], names: &Arc<[String]>) {
        let width = std::mem::replace(&mut self.names, Arc::clone(names)).len();
        if supplies.iter().cloned().eq((0..width).map(Supply::Field)) {
            return;
        }
        let mut constants = vec![Span::NULL; supplies.len()];
        for (column, supply) in supplies.iter().enumerate() {
            match supply {
                Supply::Constant(Some(value)) => {
                    let start = self.text.len() as u32;
                    self.text.push_str(value);
                    let end = self.text.len() as u32;
                    constants[column] = Span { start, end };
                }
                Supply::Lacking => self.lacking.push(column),
                Supply::Field(_) | Supply::Constant(None) => {}
            }
        }
        self.spans = arranged(&self.spans, width, supplies, |column| constants[column]);
        self.kinds = arranged(&self.kinds, width, supplies, |_| Kind::Plain);
    }

    /// Adds the column [`ABSENT`]. It is the last step, after which the kinds are gone.
    pub fn mark_absent(&mut self) {
        let width = self.names.len();
        let kinds = std::mem::take(&mut self.kinds);
        let mut spans = Vec::with_capacity(self.spans.len() + self.places.len());
        let lacking = Vec::from_iter((0..width).map(|column| self.lacking.contains(&column)));
        for (record, own) in self.spans.chunks_exact(width).enumerate() {
            let start = self.text.len() as u32;
            for (column, is_lacking) in lacking.iter().enumerate() {
                let is_absent =
                    *is_lacking || kinds.get(record * width + column) == Some(&Kind::Absent);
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

    /// The error for the value whose span is at this index.
    pub fn refuse(&self, span: usize, why: impl Into<Message>) -> Error {
        let value = self.text.get(self.spans[span].range()).unwrap_or_default();
        self.bad_value(self.record_of(span), span % self.names.len(), value, why)
    }

    /// A sentence about the same value. `what` continues it.
    pub fn remark(&self, span: usize, what: &str) -> String {
        self.refuse(span, what).to_string()
    }
}

/// Keeps some of the records, which have `width` items each.
fn keep<T>(items: &mut Vec<T>, width: usize, is_kept: &[bool]) {
    let mut verdicts = is_kept
        .iter()
        .flat_map(|is_kept| std::iter::repeat_n(*is_kept, width));
    items.retain(|_| verdicts.next() == Some(true));
}

/// Records of `width` items, with the items that the supplies name. `other` gives a column that is
/// no field.
fn arranged<T: Copy>(
    items: &[T],
    width: usize,
    supplies: &[Supply],
    other: impl Fn(usize) -> T,
) -> Vec<T> {
    let mut arranged = Vec::with_capacity(items.len() / width * supplies.len());
    for record in items.chunks_exact(width) {
        arranged.extend(
            supplies
                .iter()
                .enumerate()
                .map(|(column, supply)| match supply {
                    Supply::Field(field) => record[*field],
                    Supply::Constant(_) | Supply::Lacking => other(column),
                }),
        );
    }
    arranged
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
