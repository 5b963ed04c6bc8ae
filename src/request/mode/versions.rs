//! The mode that keeps every version of a row, and its settings.

use super::{Kind, Mode};
use crate::error::OptionName;

#[derive(Clone, Debug, Default)]
pub(crate) struct Versioning {
    /// `None` for all columns.
    pub track: Option<Vec<String>>,
    pub valid_at: Option<String>,
    pub valid_columns: Option<[String; 2]>,
    pub close_missing: bool,
}

impl Versioning {
    /// One of the settings that were given.
    pub fn given(&self) -> Option<OptionName> {
        let options = [
            (OptionName::Track, self.track.is_some()),
            (OptionName::ValidAt, self.valid_at.is_some()),
            (OptionName::ValidColumns, self.valid_columns.is_some()),
            (OptionName::CloseMissing, self.close_missing),
        ];
        let mut options = options.into_iter();
        options.find_map(|(option, is_given)| is_given.then_some(option))
    }

    /// The names of the columns that say from when, and until when, a version holds.
    pub fn columns(&self) -> [&str; 2] {
        match &self.valid_columns {
            Some([from, to]) => [from.trim(), to.trim()],
            None => ["valid_from", "valid_to"],
        }
    }
}

impl Mode {
    /// Keeps every version of each row, as a type 2 slowly changing dimension does. A version holds
    /// from its `valid_from` until its `valid_to`, which is NULL while it is current.
    ///
    /// A row that has changed closes its key's current version, which counts as updated, and opens
    /// another, which counts as inserted.
    ///
    /// ```
    /// # use pgwright::*;
    /// let history = Mode::scd2(["id"]).track(["city"]).valid_at("2026-03-01");
    /// ```
    pub fn scd2(key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Kind::Scd2).key(key)
    }

    /// For scd2: only a change in these columns opens a version. The others are updated in place.
    ///
    /// ```
    /// # use pgwright::*;
    /// let history = Mode::scd2(["id"]).track(["city", "segment"]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn track(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns = columns.into_iter().map(Into::into);
        self.versioning
            .track
            .get_or_insert_default()
            .extend(columns);
        self
    }

    /// For scd2: the time of the changes, an ISO date or time that is in UTC unless it has an
    /// offset. The default is now. A time before a key's latest change is [`InvalidInput`](crate::ErrorKind::InvalidInput).
    ///
    /// ```
    /// # use pgwright::*;
    /// let history = Mode::scd2(["id"]).valid_at("2026-03-01 06:00+01");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn valid_at(mut self, time: impl Into<String>) -> Self {
        self.versioning.valid_at = Some(time.into());
        self
    }

    /// For scd2: the names to use for `valid_from` and `valid_to`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let history = Mode::scd2(["id"]).valid_columns("since", "until");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn valid_columns(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.versioning.valid_columns = Some([from.into(), to.into()]);
        self
    }

    /// For scd2: closes the current version of each key that the input lacks.
    ///
    /// ```
    /// # use pgwright::*;
    /// let history = Mode::scd2(["id"]).close_missing();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn close_missing(mut self) -> Self {
        self.versioning.close_missing = true;
        self
    }
}
