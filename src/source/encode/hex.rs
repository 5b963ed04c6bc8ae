//! The types written in hexadecimal: uuid and bytea.

/// Takes all that the server does, because a Rust string has no text format to fall back on:
/// optional braces, and an optional hyphen after any four digits.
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
    rest.is_empty().then_some(())
}

pub(super) fn bytea(text: &str, out: &mut Vec<u8>) -> Option<()> {
    match text.strip_prefix("\\x") {
        Some(digits) => decode(digits.as_bytes(), out),
        None => (!text.contains('\\')).then(|| out.extend_from_slice(text.as_bytes())),
    }
}

fn decode(digits: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let nibble = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    for pair in digits.chunks(2) {
        let &[high, low] = pair else { return None };
        out.push(nibble(high)? << 4 | nibble(low)?);
    }
    Some(())
}
