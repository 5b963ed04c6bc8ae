//! The backslash escapes of COPY's text format.

pub(super) const NULL: &[u8] = b"\\N";
/// A line that ends the data.
pub(super) const END: &[u8] = b"\\.";

/// Appends the bytes that a field stands for. They need not be UTF-8.
pub(super) fn decode(mut field: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', field) {
        out.extend_from_slice(&field[..at]);
        let (byte, rest) = match &field[at + 1..] {
            digits @ [b'0'..=b'7', ..] => number(digits, 8, 3),
            [b'x', digits @ ..] if digits.first().is_some_and(u8::is_ascii_hexdigit) => {
                number(digits, 16, 2)
            }
            [b'b', rest @ ..] => (0x08, rest),
            [b'f', rest @ ..] => (0x0c, rest),
            [b'n', rest @ ..] => (b'\n', rest),
            [b'r', rest @ ..] => (b'\r', rest),
            [b't', rest @ ..] => (b'\t', rest),
            [b'v', rest @ ..] => (0x0b, rest),
            [other, rest @ ..] => (*other, rest),
            [] => (b'\\', &[][..]),
        };
        out.push(byte);
        field = rest;
    }
    out.extend_from_slice(field);
}

/// The byte that the leading digits give, and what follows them.
fn number(text: &[u8], radix: u32, most_digits: usize) -> (u8, &[u8]) {
    let digit = |byte: &u8| char::from(*byte).to_digit(radix);
    let digits = text.iter().take(most_digits).map_while(digit);
    let value = digits.clone().fold(0, |value, digit| value * radix + digit);
    (value as u8, &text[digits.count()..])
}

/// Whether a value has backslashes, and each begins an escape that COPY commonly writes.
pub(super) fn seems_escaped(value: &str) -> bool {
    let mut bytes = value.bytes();
    while bytes.any(|byte| byte == b'\\') {
        if !matches!(bytes.next(), Some(b'\\' | b'n' | b'r' | b't')) {
            return false;
        }
    }
    value.contains('\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_those_of_copy() {
        let mut out = Vec::new();
        decode(br"a\tb\\n\1012\7\x4a1\xz\q\|\303\251\b\f\v", &mut out);
        assert_eq!(out, "a\tb\\nA2\x07J1xzq|é\x08\x0c\x0b".as_bytes());
    }
}
