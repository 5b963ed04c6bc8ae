//! The types written in hexadecimal: uuid and bytea.

/// Takes every spelling that the server does, because a Rust string has no text format to fall back
/// on: optional braces, and an optional hyphen after any four digits.
pub(super) fn uuid(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut rest = match text.as_bytes() {
        [b'{', inner @ .., b'}'] => inner,
        bare => bare,
    };
    for group in 0..8 {
        if group > 0 {
            rest = rest.strip_prefix(b"-").unwrap_or(rest);
        }
        let (digits, after) = rest.split_at_checked(4)?;
        decode(digits, out)?;
        rest = after;
    }
    if !rest.is_empty() {
        return None;
    }
    Some(())
}

pub(super) fn bytea(text: &str, out: &mut Vec<u8>) -> Option<()> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return decode(digits.as_bytes(), out);
    }
    // Any other backslash starts an escape of the older format, which is left to the server.
    if text.contains('\\') {
        return None;
    }
    out.extend_from_slice(text.as_bytes());
    Some(())
}

fn decode(digits: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let nibble = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    for pair in digits.chunks(2) {
        let &[high, low] = pair else { return None };
        out.push(nibble(high)? << 4 | nibble(low)?);
    }
    Some(())
}
