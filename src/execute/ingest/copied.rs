//! A source's rows between their staging and their checks.

use crate::error::Result;
use crate::plan::origins::RowOrigins;
use crate::plan::rejects::{self, Fault};
use crate::plan::staging::{Staging, UncheckedRows};
use crate::request::load::Load;
use crate::source::feed::Reject;

/// What has reached the staging table.
pub(super) struct Copied {
    pub rows: UncheckedRows,
    pub warnings: Vec<String>,
    /// Those that are to be set aside. `rows` still counts them.
    pub bad: BadRows,
}

impl Copied {
    /// Rows that the client has not seen.
    pub fn counted(staging: &Staging, count: u64) -> Self {
        let rows = UncheckedRows {
            table: staging.table.name.clone(),
            origins: RowOrigins::default(),
            count,
            read: Some(count),
            has_distinct_keys: false,
        };
        Self {
            rows,
            warnings: Vec::new(),
            bad: BadRows::default(),
        }
    }
}

/// The bad rows that have been found so far.
#[derive(Default)]
pub(super) struct BadRows {
    /// Those that the source could not read.
    pub unread: Vec<Reject>,
    pub faults: Vec<Fault>,
}

impl BadRows {
    fn count(&self) -> u64 {
        (self.unread.len() + self.faults.len()) as u64
    }

    /// Fails if they are too many. `read` is the size of the whole input, once that is known.
    pub fn check(&mut self, load: &Load, read: Option<u64>, origins: &RowOrigins) -> Result<()> {
        if self.count() <= rejects::most(load, read) {
            return Ok(());
        }
        let all = std::mem::take(self).placed(origins);
        Err(rejects::too_many(load, read, &all[0]))
    }

    /// In the order of their files and lines.
    pub fn placed(mut self, origins: &RowOrigins) -> Vec<Reject> {
        self.faults.sort_by_key(|fault| fault.number);
        let places = origins.places(self.faults.iter().map(|fault| fault.number));
        let reject = |(place, Fault { reason, raw, .. })| Reject { place, reason, raw };
        let mut all = self.unread;
        all.extend(places.into_iter().zip(self.faults).map(reject));
        all.sort_by(|one, other| {
            (&one.place.file, one.place.number).cmp(&(&other.place.file, other.place.number))
        });
        all
    }
}
