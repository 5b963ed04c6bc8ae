//! The settings that shape the update of a matched row.

use crate::error::OptionName;

#[derive(Clone, Debug, Default)]
pub(crate) struct Update {
    /// The only columns to copy from the input.
    pub only: Option<Vec<String>>,
    /// The columns not to copy.
    pub except: Vec<String>,
    /// Pairs of a column and its SQL value.
    pub set: Vec<(String, String)>,
    pub newer_by: Option<String>,
}

impl Update {
    /// The first of these settings that is given.
    pub fn given(&self) -> Option<OptionName> {
        let settings = [
            (OptionName::UpdateOnly, self.only.is_some()),
            (OptionName::NoUpdate, !self.except.is_empty()),
            (OptionName::UpdateSet, !self.set.is_empty()),
            (OptionName::NewerBy, self.newer_by.is_some()),
        ];
        let (option, _) = settings.into_iter().find(|(_, is_given)| *is_given)?;
        Some(option)
    }
}
