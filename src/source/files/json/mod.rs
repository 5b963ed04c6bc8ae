//! Reads JSON objects as records. Numbers keep their digits, because they are never parsed here.

mod frame;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use postgres_types::{Kind as TypeKind, Type};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::batch::{Batch, Kind, Span, bad_value};
use super::findings::Finding;
use super::options::Options;
use super::part::Part;
use super::text::{self, Text};
use crate::error::{Error, Result};
use crate::source::chunk::{CHUNK_BYTES, MAX_COLUMNS};
use crate::source::feed::Origin;
use crate::table::types::{ColumnType, base_of};
use frame::Framer;

/// The keys of all records, in the order first seen.
pub(super) struct Keys {
    pub all: Arc<[String]>,
    pub sometimes_absent: Vec<String>,
}

/// What is known of one key.
struct Sightings {
    position: usize,
    rows: u64,
}

pub(super) fn keys(
    parts: &[Part],
    options: &Options,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<Keys> {
    let mut keys: HashMap<String, Sightings> = HashMap::new();
    let mut first_row = None;
    let mut rows = 0;
    for part in parts {
        let mut text = text::open(part, options)?;
        let mut framer = Framer::new(&mut text, &part.name)?;
        let origin = framer.origin();
        while let Some((number, record)) = framer
            .next(&mut text)
            .map_err(|error| error.in_row(rows + 1))?
        {
            go_on()?;
            rows += 1;
            let place = || origin.place(number).numbered(rows);
            first_row.get_or_insert_with(place);
            note_keys(record, &mut keys).map_err(|error| error.at_place(&place()))?;
        }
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
    Ok(Keys {
        sometimes_absent: sometimes_absent.map(|(key, _)| key.clone()).collect(),
        all: keys.into_iter().map(|(key, _)| key).collect(),
    })
}

fn note_keys(record: &[u8], keys: &mut HashMap<String, Sightings>) -> Result<()> {
    for (Key(key), _) in members(record)? {
        if let Some(seen) = keys.get_mut(&*key) {
            seen.rows += 1;
            continue;
        }
        super::header::check(&[key.to_string()])?;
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

pub(super) struct JsonReader {
    text: Text,
    framer: Framer,
    origin: Arc<Origin>,
    names: Arc<[String]>,
    positions: HashMap<String, usize>,
    types: Vec<Type>,
    /// How many rows of the input come before the next batch.
    rows_before: u64,
}

impl JsonReader {
    /// With no `types`, every value is read as for a text column.
    pub fn open(
        part: &Part,
        options: &Options,
        names: &Arc<[String]>,
        types: &[ColumnType],
    ) -> Result<Self> {
        let mut text = text::open(part, options)?;
        let framer = Framer::new(&mut text, &part.name)?;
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
            positions,
            types,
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
        let origin = &self.origin;
        let width = self.names.len();
        let mut text = String::new();
        let mut spans = Vec::new();
        let mut kinds = Vec::new();
        let mut places = Vec::new();
        // For each column, the number of the last record that gave it a value.
        let mut seen_in = vec![0; width];
        while text.len() + size_of_val(&spans[..]) < CHUNK_BYTES {
            let row = self.rows_before + places.len() as u64 + 1;
            let next = self.framer.next(&mut self.text);
            let Some((number, record)) = next.map_err(|error| error.in_row(row))? else {
                break;
            };
            let first = spans.len();
            spans.resize(first + width, Span::NULL);
            kinds.resize(first + width, Kind::Absent);
            places.push(number);
            let place = || origin.place(number).numbered(row);
            for (Key(key), value) in members(record).map_err(|error| error.at_place(&place()))? {
                let fault = |why: &str| bad_value(&place(), &key, value.get(), why);
                let at = *self.positions.get(&*key).ok_or_else(|| {
                    fault("is under a new key; the file changed while it was read")
                })?;
                if seen_in[at] == places.len() {
                    return Err(fault("is the second value under this key; remove one"));
                }
                seen_in[at] = places.len();
                let Some(written) = write(value, &self.types[at]).map_err(fault)? else {
                    kinds[first + at] = Kind::Plain;
                    continue;
                };
                spans[first + at] = Span {
                    start: text.len() as u32,
                    end: (text.len() + written.len()) as u32,
                };
                kinds[first + at] = match value.get().as_bytes()[0] {
                    b'"' => Kind::String,
                    b'{' | b'[' => Kind::Nested,
                    _ => Kind::Plain,
                };
                text.push_str(&written);
            }
        }
        if places.is_empty() {
            return Ok(None);
        }
        let rows_before = self.rows_before;
        self.rows_before += places.len() as u64;
        Ok(Some(Batch {
            origin: Arc::clone(origin),
            names: Arc::clone(&self.names),
            text,
            spans,
            places,
            rows_before,
            delimiter: None,
            kinds,
        }))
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

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, repeats included.
fn members(record: &[u8]) -> Result<Vec<(Key<'_>, &RawValue)>> {
    struct Members;

    impl<'de> serde::de::Visitor<'de> for Members {
        type Value = Vec<(Key<'de>, &'de RawValue)>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(
            self,
            mut map: A,
        ) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    let mut parser = serde_json::Deserializer::from_slice(record);
    serde::Deserializer::deserialize_map(&mut parser, Members)
        .and_then(|members| parser.end().map(|()| members))
        .map_err(|cause| invalid(record, &cause))
}

/// The error for a record that is not JSON. It shows the text around the fault in place of the
/// parser's line number, which counts from the record's start and would mislead.
fn invalid(record: &[u8], cause: &serde_json::Error) -> Error {
    let words = cause.to_string();
    let words = words.split(" at line ").next().unwrap_or_default();
    let mut lines = record.split(|byte| *byte == b'\n');
    let line = lines
        .nth(cause.line().saturating_sub(1))
        .unwrap_or_default();
    let start = cause.column().saturating_sub(30).min(line.len());
    let end = (cause.column() + 10).min(line.len());
    let near = String::from_utf8_lossy(&line[start..end]);
    Error::input(format!("not valid JSON ({words}) near `{}`", near.trim()))
}
