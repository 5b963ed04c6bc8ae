//! Parses one object, as far as its keys.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
pub(super) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's members in order, repeats included.
pub(super) fn members(record: &[u8]) -> Result<Vec<(Key<'_>, &RawValue)>> {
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
