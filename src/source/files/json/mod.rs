//! Reads JSON objects as records. Numbers keep their digits, because they are never parsed here.

mod envelope;
mod frame;
mod keys;
mod members;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use postgres_types::{Kind as TypeKind, Type};
use serde_json::value::RawValue;

use super::batch::{Batch, Kind, Span, bad_value};
use super::faults::Faults;
use super::findings::Finding;
use super::options::Options;
use super::text::Text;
use crate::error::{Place, Result};
use crate::source::chunk::CHUNK_BYTES;
use crate::source::feed::Origin;
use crate::table::types::{ColumnType, base_of};
use frame::Framer;
pub(super) use keys::keys;
use members::{Key, members};

pub(super) struct JsonReader {
    text: Text,
    framer: Framer,
    origin: Arc<Origin>,
    names: Arc<[String]>,
    columns: Columns,
    tolerates_faults: bool,
    /// How many rows of the input come before the next batch.
    rows_before: u64,
}

/// Where an object's values go, and how they are written there.
struct Columns {
    positions: HashMap<String, usize>,
    types: Vec<Type>,
    /// The numbers and other words without quotes that are NULL.
    nulls: Vec<String>,
}

impl JsonReader {
    /// With no `types`, every value is read as for a text column.
    pub fn new(
        mut text: Text,
        file: &str,
        options: &Options,
        names: &Arc<[String]>,
        types: &[ColumnType],
    ) -> Result<Self> {
        let framer = Framer::new(&mut text, file, options.records_path.as_deref())?;
        let origin = Arc::new(framer.origin());
        let positions = names.iter().cloned().zip(0..).collect();
        let types = (0..names.len())
            .map(|at| {
                types
                    .get(at)
                    .map_or(Type::TEXT, |column| column.base().clone())
            })
            .collect();
        Ok(Self {
            text,
            framer,
            origin,
            names: Arc::clone(names),
            columns: Columns {
                positions,
                types,
                nulls: options.nulls.clone(),
            },
            tolerates_faults: options.tolerates_faults,
            rows_before: 0,
        })
    }

    /// For a file that follows so many rows of the input.
    pub fn after(self, rows_before: u64) -> Self {
        Self {
            rows_before,
            ..self
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.text.findings()
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut batch = Batch {
            origin: Arc::clone(&self.origin),
            names: Arc::clone(&self.names),
            text: String::new(),
            spans: Vec::new(),
            places: Vec::new(),
            rows_before: self.rows_before,
            delimiter: None,
            kinds: Vec::new(),
            lacking: Vec::new(),
            faults: Faults::new(self.tolerates_faults),
        };
        while batch.text.len() + size_of_val(&batch.spans[..]) < CHUNK_BYTES
            && !batch.faults.is_full()
        {
            let row = self.rows_before + batch.places.len() as u64 + 1;
            let next = self
                .framer
                .next_or_fault(&mut self.text, self.tolerates_faults);
            let Some((number, record)) = next.map_err(|error| error.in_row(row))? else {
                break;
            };
            let first = batch.spans.len();
            let place = || self.origin.place(number).numbered(row);
            match record.and_then(|record| self.columns.add(record, &mut batch, place)) {
                Ok(()) => batch.places.push(number),
                Err(fault) => {
                    batch.spans.truncate(first);
                    batch.kinds.truncate(first);
                    batch.faults.skip(place(), fault)?;
                }
            }
        }
        self.rows_before += batch.places.len() as u64;
        Ok((!batch.places.is_empty() || batch.faults.has_skipped()).then_some(batch))
    }

    /// The next record's place and text, good or bad.
    pub fn next_original(&mut self) -> Result<Option<(u64, &[u8])>> {
        let next = self.framer.next_or_fault(&mut self.text, true)?;
        Ok(next.map(|(number, record)| (number, record.unwrap_or(self.text.marked()))))
    }
}

impl Columns {
    /// Appends a record's values to the batch.
    fn add(&self, record: &[u8], batch: &mut Batch, place: impl Fn() -> Place) -> Result<()> {
        let first = batch.spans.len();
        batch.spans.resize(first + self.types.len(), Span::NULL);
        batch.kinds.resize(first + self.types.len(), Kind::Absent);
        for (Key(key), value) in members(record).map_err(|error| error.at_place(&place()))? {
            let fault = |why: &str| bad_value(&place(), &key, value.get(), why);
            let column = self.positions.get(&*key);
            let column = *column
                .ok_or_else(|| fault("is under a new key; the file changed while it was read"))?;
            let at = first + column;
            if batch.kinds[at] != Kind::Absent {
                return Err(fault("is the second value under this key; remove one"));
            }
            let is_marker = self.nulls.iter().any(|marker| marker == value.get());
            let written = write(value, &self.types[column]).map_err(fault)?;
            let Some(written) = written.filter(|_| !is_marker) else {
                batch.kinds[at] = Kind::Plain;
                continue;
            };
            batch.spans[at] = Span {
                start: batch.text.len() as u32,
                end: (batch.text.len() + written.len()) as u32,
            };
            batch.kinds[at] = match value.get().as_bytes()[0] {
                b'"' => Kind::String,
                b'{' | b'[' => Kind::Nested,
                _ => Kind::Plain,
            };
            batch.text.push_str(&written);
        }
        Ok(())
    }
}

/// The value as the text input of `to` takes it. `None` is NULL.
fn write<'a>(value: &'a RawValue, to: &Type) -> Result<Option<Cow<'a, str>>, &'static str> {
    let json = value.get();
    if json == "null" {
        return Ok(None);
    }
    if matches!(*to, Type::JSON | Type::JSONB) {
        return Ok(Some(json.into()));
    }
    Ok(Some(match (json.as_bytes()[0], to.kind()) {
        (b'"', _) => match serde_json::from_str(json) {
            Ok(Key(text)) if text.contains('\0') => {
                return Err("holds \\u0000, which Postgres cannot store; remove it");
            }
            Ok(Key(text)) => text,
            Err(_) => return Err("holds half of a UTF-16 surrogate pair; correct the escape"),
        },
        (b'[', TypeKind::Array(element)) => array(value, base_of(element), 1)?.into(),
        _ => json.into(),
    }))
}

/// A JSON array as a Postgres one, which has at most six dimensions.
fn array(value: &RawValue, element: &Type, dimension: usize) -> Result<String, &'static str> {
    let items: Vec<&RawValue> = serde_json::from_str(value.get()).map_err(|_| "is not an array")?;
    let takes_json = matches!(*element, Type::JSON | Type::JSONB);
    let mut written = Vec::with_capacity(items.len());
    for item in items {
        if item.get().starts_with('[') && dimension < 6 && !takes_json {
            written.push(array(item, element, dimension + 1)?);
        } else if let Some(text) = write(item, element)? {
            let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
            written.push(format!("\"{escaped}\""));
        } else {
            written.push("NULL".to_owned());
        }
    }
    Ok(format!("{{{}}}", written.join(",")))
}
