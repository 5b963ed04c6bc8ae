//! The single values in a row of COPY data.

use bytes::BufMut;
use postgres_types::Type;

/// Values that each have their length in front. `None` is NULL.
pub(super) fn fields(mut bytes: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let (length, after) = bytes.split_first_chunk()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (field, after) = after.split_at_checked(length.unwrap_or(0))?;
        bytes = after;
        Some(length.map(|_| field))
    })
}

pub(super) fn binary_field(row: &[u8], position: usize) -> Option<&[u8]> {
    fields(row.get(2..)?).nth(position)?
}

pub(super) fn text_field(row: &[u8], position: usize) -> Option<String> {
    let field = row
        .split(|byte| matches!(byte, b'\t' | b'\n'))
        .nth(position)
        .filter(|field| *field != b"\\N")?;
    let unescaped = |part: &str| {
        part.replace("\\t", "\t")
            .replace("\\n", "\n")
            .replace("\\r", "\r")
    };
    Some(
        String::from_utf8_lossy(field)
            .split("\\\\")
            .map(unescaped)
            .collect::<Vec<_>>()
            .join("\\"),
    )
}

/// A value that is in the binary format already.
#[derive(Debug)]
pub(super) struct Encoded<'a>(pub &'a [u8]);

impl postgres_types::ToSql for Encoded<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut bytes::BytesMut,
    ) -> Result<postgres_types::IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.put_slice(self.0);
        Ok(postgres_types::IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    postgres_types::to_sql_checked!();
}
