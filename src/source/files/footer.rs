//! Finds where the last lines of a text begin.

/// The length of `text` without its last `lines` lines, and without the blank ones after those.
///
/// As the text grows, the length never shrinks. So what lies before it can be read at once.
pub(super) fn length_without(text: &[u8], lines: usize) -> usize {
    let is_filler = |byte: &u8| byte.is_ascii_whitespace() || *byte == 0x1a;
    let filler = text.iter().rev().take_while(|byte| is_filler(byte)).count();
    let mut rest = &text[..text.len() - filler];
    let mut length = rest.len();
    for _ in 0..lines {
        let Some(line_end) = memchr::memrchr2(b'\n', b'\r', rest) else {
            return 0;
        };
        length = line_end + 1;
        rest = &rest[..line_end];
        if text[line_end] == b'\n' {
            let returns = rest.iter().rev().take_while(|byte| **byte == b'\r').count();
            rest = &rest[..rest.len() - returns];
        }
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_counted_from_the_last_that_is_not_blank() {
        let cases = [
            ("a\nb\nend", 1, "a\nb\n"),
            ("a\r\nb\r\n\r\nend\r\n \r\n", 2, "a\r\nb\r\n"),
            ("a\rb\rend\r", 2, "a\r"),
            ("a\nb\n", 2, ""),
            ("a\nb\n", usize::MAX, ""),
        ];
        for (text, lines, kept) in cases {
            assert_eq!(&text[..length_without(text.as_bytes(), lines)], kept);
        }
    }
}
