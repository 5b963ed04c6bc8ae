//! The records of a batch that are set aside, where an error would else end the write.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::batch::Batch;
use crate::error::{Error, Place, Result};
use crate::source::feed::Reject;

/// A batch ends when it has so many, though it may have no record.
const MOST_IN_A_BATCH: usize = 4096;

#[derive(Default)]
pub(super) struct Faults {
    are_tolerated: bool,
    /// Those that could not be split into values, and are not in the batch.
    unread: Vec<Reject>,
    /// The first error in each of the others, by its position.
    of_records: RefCell<BTreeMap<usize, Error>>,
}

impl Faults {
    pub fn new(are_tolerated: bool) -> Self {
        Self {
            are_tolerated,
            ..Self::default()
        }
    }

    /// Takes the error for the record at this place, or returns it.
    pub fn skip(&mut self, place: Place, error: Error) -> Result<()> {
        if !self.are_tolerated {
            return Err(error);
        }
        self.unread.push(reject(place, &error));
        Ok(())
    }

    pub fn has_skipped(&self) -> bool {
        !self.unread.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.unread.len() >= MOST_IN_A_BATCH
    }
}

impl Batch {
    /// Takes the error for the value whose span is at this index, or returns it.
    #[cold]
    pub fn tolerate(&self, span: usize, error: Error) -> Result<()> {
        if !self.faults.are_tolerated {
            return Err(error);
        }
        let mut errors = self.faults.of_records.borrow_mut();
        errors.entry(self.record_of(span)).or_insert(error);
        Ok(())
    }

    /// Removes the records that have an error, and returns them with those that were skipped.
    pub fn take_rejects(&mut self) -> Vec<Reject> {
        let errors = self.faults.of_records.take();
        let mut rejects = std::mem::take(&mut self.faults.unread);
        if errors.is_empty() {
            return rejects;
        }
        rejects.extend(
            errors
                .iter()
                .map(|(record, error)| reject(self.place(*record), error)),
        );
        let is_kept =
            Vec::from_iter((0..self.places.len()).map(|record| !errors.contains_key(&record)));
        keep(&mut self.spans, self.names.len(), &is_kept);
        keep(&mut self.kinds, self.names.len(), &is_kept);
        keep(&mut self.places, 1, &is_kept);
        rejects
    }
}

/// Keeps some of the records, which have `width` items each.
fn keep<T>(items: &mut Vec<T>, width: usize, is_kept: &[bool]) {
    let mut verdicts = is_kept
        .iter()
        .flat_map(|is_kept| std::iter::repeat_n(*is_kept, width));
    items.retain(|_| verdicts.next() == Some(true));
}

fn reject(place: Place, error: &Error) -> Reject {
    let message = error.message_with_flags();
    let after_place = message.strip_prefix(&place.to_string());
    let reason = after_place.and_then(|rest| rest.strip_prefix([',', ':']));
    Reject {
        reason: reason.unwrap_or(message).trim_start().to_owned(),
        place,
        raw: None,
    }
}
