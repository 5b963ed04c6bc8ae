//! The single values in a row of COPY data.

/// Values that each have their length in front. `None` is NULL.
pub(crate) fn fields(mut bytes: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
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

/// A binary field of any of the integer types.
pub(super) fn integer(field: &[u8]) -> Option<i64> {
    Some(match *field {
        [a, b] => i16::from_be_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
        _ => i64::from_be_bytes(field.try_into().ok()?),
    })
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
