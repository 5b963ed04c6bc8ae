//! The records of a batch that are set aside, where an error would else end the write.

use std::cell::RefCell;
use std::collections::BTreeMap;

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

    /// Takes the error for the batch's record at this position, or returns it.
    pub fn note(&self, record: usize, error: Error) -> Result<()> {
        if !self.are_tolerated {
            return Err(error);
        }
        self.of_records.borrow_mut().entry(record).or_insert(error);
        Ok(())
    }

    pub fn take_skipped(&mut self) -> Vec<Reject> {
        std::mem::take(&mut self.unread)
    }

    pub fn take_noted(&mut self) -> BTreeMap<usize, Error> {
        self.of_records.take()
    }
}

pub(super) fn reject(place: Place, error: &Error) -> Reject {
    let message = error.message_with_flags();
    let after_place = message.strip_prefix(&place.to_string());
    let reason = after_place.and_then(|rest| rest.strip_prefix([',', ':']));
    Reject {
        reason: reason.unwrap_or(message).trim_start().to_owned(),
        place,
        raw: None,
    }
}
