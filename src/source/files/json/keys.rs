//! Reads JSON files through for their keys, which are the input's columns.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::envelope::Envelope;
use super::frame::Framer;
use super::members::{Key, members};
use crate::error::{Error, Message, Place, Result};
use crate::source::chunk::MAX_COLUMNS;
use crate::source::files::findings::Finding;
use crate::source::files::options::Options;
use crate::source::files::part::Part;
use crate::source::files::text;
use crate::syntax::lexer::MAX_NAME_BYTES;

#[derive(Default)]
pub(in crate::source::files) struct Keys {
    /// In the order first seen.
    pub all: Vec<String>,
    pub sometimes_absent: Vec<String>,
    /// What to do if the first record is an envelope around the rows.
    pub advice: Option<Message>,
    /// The first record with a key that is too long to name a column.
    pub overlong: Option<Place>,
    /// Each with the position of its file.
    pub findings: Vec<(usize, Finding)>,
}

/// What is known of one key.
struct Sightings {
    position: usize,
    rows: u64,
}

pub(in crate::source::files) fn keys(
    parts: &[Part],
    options: &Options,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<Keys> {
    let mut found = Keys::default();
    let mut keys: HashMap<String, Sightings> = HashMap::new();
    let mut first_row = None;
    let mut rows = 0;
    let mut first_fault = None;
    for (position, part) in parts.iter().enumerate() {
        let mut text = text::open(part, options)?;
        let mut framer = Framer::new(&mut text, &part.name, options.records_path.as_deref())?;
        let origin = framer.origin();
        let rows_before = rows;
        let mut envelope = None;
        while let Some((number, record)) = framer
            .next_or_fault(&mut text, options.tolerates_faults)
            .map_err(|error| error.in_row(rows + 1))?
        {
            go_on()?;
            let place = || origin.place(number).numbered(rows + 1);
            let parsed = record.and_then(|record| {
                let members = members(record).map_err(|error| error.at_place(&place()))?;
                Ok((record, members))
            });
            let (record, members) = match parsed {
                Err(fault) if options.tolerates_faults => {
                    first_fault.get_or_insert(fault);
                    continue;
                }
                parsed => parsed?,
            };
            if rows == rows_before && options.records_path.is_none() {
                envelope = Envelope::of(record);
            }
            rows += 1;
            let place = || origin.place(number).numbered(rows);
            first_row.get_or_insert_with(place);
            let known = keys.len();
            note_keys(members, &mut keys).map_err(|error| error.at_place(&place()))?;
            if keys.len() > known && keys.keys().any(|key| key.len() > MAX_NAME_BYTES) {
                found.overlong.get_or_insert_with(place);
            }
        }
        let Some(advice) = envelope.map(|envelope| envelope.advice()) else {
            continue;
        };
        // Among other rows, one with a list of objects is nothing unusual.
        if rows == rows_before + 1 {
            let what = format!("is read as a single row. {}", advice.with_flags);
            found
                .findings
                .push((position, Finding::about(&part.name, &what)));
        }
        found.advice.get_or_insert(advice);
    }
    // With no columns, it would pass for an input with no rows.
    if let Some(fault) = first_fault.filter(|_| keys.is_empty()) {
        return Err(fault);
    }
    if let Some(place) = first_row
        && keys.is_empty()
    {
        let error = Error::input("every object is empty, so there are no columns");
        return Err(error.at_place(&place));
    }
    let mut keys = Vec::from_iter(keys);
    keys.sort_by_key(|(_, seen)| seen.position);
    let sometimes_absent = keys.iter().filter(|(_, seen)| seen.rows < rows);
    found.sometimes_absent = sometimes_absent.map(|(key, _)| key.clone()).collect();
    found.all = keys.into_iter().map(|(key, _)| key).collect();
    Ok(found)
}

fn note_keys(
    members: Vec<(Key<'_>, &RawValue)>,
    keys: &mut HashMap<String, Sightings>,
) -> Result<()> {
    for (Key(key), _) in members {
        if let Some(seen) = keys.get_mut(&*key) {
            seen.rows += 1;
            continue;
        }
        let position = keys.len();
        keys.insert(key.into_owned(), Sightings { position, rows: 1 });
    }
    if keys.len() > MAX_COLUMNS {
        return Err(Error::input(format!(
            "the objects so far have over {MAX_COLUMNS} different keys, and a write can have no \
             more columns"
        )));
    }
    Ok(())
}
