//! Encodes one field of a Rust row for the column that will store it.

use bytes::BytesMut;
use postgres_types::{Format, IsNull, ToSql, Type};

use super::chunk::{Rows, length_prefixed, shown};
use super::encode::Encoder;
use super::maybe::{IsUnset, may_be_unset};
use super::rust_type::{EncodedAs, encoded_as};
use crate::error::{Error, ErrorKind, Result, with_causes};
use crate::table::types::ColumnType;

pub(super) struct Column {
    pub name: &'static str,
    type_name: String,
    how: EncodedAs,
    may_be_unset: bool,
    /// Parses strings as the column's type, or as `how.element` if there is one.
    encoder: Option<Encoder>,
}

/// Whether a field had a value. NULL is one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Given,
    Absent,
}

impl Column {
    pub fn new(
        name: &'static str,
        accepts: fn(&Type) -> bool,
        target: &ColumnType,
    ) -> Result<Self> {
        let how = encoded_as(accepts, &target.wire).ok_or_else(|| {
            let message = format!(
                "column {name:?}: the field's Rust type cannot be written as {}; change one of \
                 the two",
                target.name
            );
            Error::new(ErrorKind::SchemaMismatch, message).in_column(name)
        })?;
        let encoder = Encoder::of(how.element.as_ref().unwrap_or(&target.wire));
        Ok(Self {
            name,
            type_name: target.name.clone(),
            how,
            may_be_unset: may_be_unset(accepts),
            encoder,
        })
    }

    pub fn encode<T: ToSql>(
        &self,
        value: &T,
        scratch: &mut BytesMut,
        rows: &mut Rows,
    ) -> Result<Presence> {
        scratch.clear();
        match value.to_sql(&self.how.asked, scratch) {
            Ok(IsNull::No) => self.add(scratch, value.encode_format(&self.how.asked), rows)?,
            Ok(IsNull::Yes) => rows.binary_null(),
            Err(cause) if self.may_be_unset && cause.is::<IsUnset>() => {
                rows.binary_null();
                return Ok(Presence::Absent);
            }
            Err(cause) => {
                let message = format!(
                    "cannot be written as {}: {}",
                    self.type_name,
                    with_causes(&*cause)
                );
                return Err(Error::input(message).caused_by(cause));
            }
        }
        Ok(Presence::Given)
    }

    fn add(&self, value: &[u8], format: Format, rows: &mut Rows) -> Result<()> {
        match (&self.how.element, format) {
            (None, _) if self.how.via_text => rows
                .binary_field(|out| self.parse(value, out))
                .ok_or_else(|| self.invalid(value)),
            (None, Format::Binary) => rows
                .binary_field(|out| copy(value, out))
                .ok_or_else(|| Error::input("the value is larger than Postgres can store")),
            (None, Format::Text) => rows
                .binary_field(|out| self.parse(value, out))
                .ok_or_else(|| self.not_binary(value)),
            (Some(_), Format::Text) => Err(self.not_binary(value)),
            (Some(element), Format::Binary) => {
                let mut last = value;
                let added = rows.binary_field(|out| {
                    retype_array(value, element, out, |each, out| {
                        last = each;
                        if self.how.via_text {
                            self.parse(each, out)
                        } else {
                            copy(each, out)
                        }
                    })
                });
                added.ok_or_else(|| self.invalid(last))
            }
        }
    }

    fn parse(&self, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
        self.encoder?.encode(std::str::from_utf8(text).ok()?, out)
    }

    fn invalid(&self, text: &[u8]) -> Error {
        let type_name = self
            .how
            .element
            .as_ref()
            .map_or(&*self.type_name, Type::name);
        Error::input(format!(
            "{} is not a valid {type_name}",
            shown(&String::from_utf8_lossy(text))
        ))
    }

    fn not_binary(&self, text: &[u8]) -> Error {
        Error::input(format!(
            "the field's ToSql gives {} in the text format, which cannot be sent as a binary {}; \
             make it write the binary format",
            shown(&String::from_utf8_lossy(text)),
            self.type_name
        ))
    }
}

fn copy(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    out.extend_from_slice(value);
    Some(())
}

/// Appends a binary array as one of `element`, with `convert` applied to each value. The server
/// wants the very type there, even where that is a domain over the one it is given.
fn retype_array<'a>(
    array: &'a [u8],
    element: &Type,
    out: &mut Vec<u8>,
    mut convert: impl FnMut(&'a [u8], &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    // The number of dimensions, a flag and the element's OID; then two words for each dimension.
    let (header, rest) = array.split_at_checked(12)?;
    let dimensions = u32::from_be_bytes(*header.first_chunk()?) as usize;
    let (bounds, mut rest) = rest.split_at_checked(dimensions.checked_mul(8)?)?;
    out.extend_from_slice(&header[..8]);
    out.extend_from_slice(&element.oid().to_be_bytes());
    out.extend_from_slice(bounds);
    while let Some((prefix, after)) = rest.split_first_chunk() {
        let Ok(length) = usize::try_from(i32::from_be_bytes(*prefix)) else {
            // A NULL.
            out.extend_from_slice(prefix);
            rest = after;
            continue;
        };
        let (value, after) = after.split_at_checked(length)?;
        length_prefixed(out, |out| convert(value, out))?;
        rest = after;
    }
    Some(())
}
