//! Notices a JSON object that is no row, but holds all the rows.

use serde_json::value::RawValue;

use super::members::{Key, members};
use crate::error::{Message, OptionName, message};

/// How many objects deep the rows are looked for.
const MOST_LEVELS: usize = 4;

pub(super) enum Envelope {
    /// It has an array of objects at this path.
    Around(String),
    /// Each of its values is an object with the keys 0, 1 and so on, as pandas writes by default.
    OfColumns,
}

impl Envelope {
    pub fn of(record: &[u8]) -> Option<Self> {
        if let Some((path, _)) = largest_array(record, MOST_LEVELS) {
            return Some(Self::Around(path));
        }
        let is_column = |(_, value): &(Key<'_>, &RawValue)| {
            members(value.get().as_bytes()).is_ok_and(|rows| {
                !rows.is_empty() && rows.iter().all(|(key, _)| key.0.parse::<u64>().is_ok())
            })
        };
        let columns = members(record).ok()?;
        (!columns.is_empty() && columns.iter().all(is_column)).then_some(Self::OfColumns)
    }

    pub fn advice(&self) -> Message {
        match self {
            Self::Around(path) => message!("If the rows are those in {path}, give {} {path}", OptionName::RecordsPath),
            Self::OfColumns => "If it has an object for each column, export it by rows, as pandas does with orient='records'".into(),
        }
    }
}

/// The path to the longest array of objects, and its length in bytes. One that is called `data`
/// counts as the longest, also if it is empty or holds arrays.
fn largest_array(object: &[u8], levels: usize) -> Option<(String, usize)> {
    let found = |(Key(key), value): (Key<'_>, &RawValue)| match value.get().as_bytes() {
        [b'[', items @ ..]
            if key == "data" && matches!(items.trim_ascii_start(), [b'{' | b'[' | b']', ..]) =>
        {
            Some((key.into_owned(), usize::MAX))
        }
        array @ [b'[', items @ ..] if items.trim_ascii_start().starts_with(b"{") => {
            Some((key.into_owned(), array.len()))
        }
        inner @ [b'{', ..] if levels > 1 => {
            let (path, length) = largest_array(inner, levels - 1)?;
            Some((format!("{key}.{path}"), length))
        }
        _ => None,
    };
    let arrays = members(object).ok()?.into_iter().filter_map(found);
    arrays.max_by_key(|(_, length)| *length)
}
