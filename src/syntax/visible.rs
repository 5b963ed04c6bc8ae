//! Respells SQL so that it holds no character which a terminal or an editor would obey.

use super::lexer::{self, Region};

/// A control character, or one that reorders the text around it. Line breaks and tabs are layout,
/// and the marks of direction are part of ordinary Hebrew and Arabic.
fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    }
}

/// The same statement, with such characters as escapes in its strings and names. It must run under
/// `standard_conforming_strings`.
pub(crate) fn visible(sql: &str) -> String {
    if !sql.contains(is_hidden) {
        return sql.to_owned();
    }
    let Ok(regions) = lexer::regions(sql) else {
        return sql.to_owned();
    };
    let respell = |(region, range): (Region, std::ops::Range<usize>)| {
        let before = &sql[..range.start];
        let text = &sql[range];
        let is_quoted = matches!(region, Region::String | Region::Identifier);
        if !text.contains(is_hidden) {
            text.to_owned()
        } else if is_quoted && (before.ends_with("U&") || before.ends_with("u&")) {
            escaped(text, "")
        } else if matches!(region, Region::String) && before.trim_end().ends_with('\'') {
            // It continues a string, and so can have no prefix.
            text.to_owned()
        } else {
            respelled(region, text)
        }
    };
    regions.into_iter().map(respell).collect()
}

/// A prefix gets a space before it, so that it cannot join a word.
fn respelled(region: Region, text: &str) -> String {
    match region {
        // A carriage return also ends a comment.
        Region::Code => text.replace('\r', "\n").replace('\x0c', " "),
        Region::Comment => text.replace(is_hidden, " "),
        Region::Identifier => format!(" U&{}", escaped(&text.replace('\\', r"\\"), "")),
        Region::EscapeString => escaped(text, "u"),
        Region::String => format!(" E{}", escaped(&text.replace('\\', r"\\"), "u")),
        Region::DollarQuote => {
            let tag = text[1..].find('$').map_or(0, |at| at + 2);
            let value = text[tag..text.len() - tag].replace('\'', "''");
            respelled(Region::String, &format!("'{value}'"))
        }
    }
}

/// Writes each hidden character as a backslash, the `marker` and four hexadecimal digits.
fn escaped(text: &str, marker: &str) -> String {
    let mut escaped = String::new();
    let mut follows_backslash = false;
    for character in text.chars() {
        if is_hidden(character) {
            let backslash = if follows_backslash { "" } else { "\\" };
            escaped += &format!("{backslash}{marker}{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
        follows_backslash = character == '\\' && !follows_backslash;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_quote_gets_its_own_escapes() {
        let cases = [
            ("'a\n' \"b\\\"", "'a\n' \"b\\\""),
            ("text'\\\x1b'", r"text E'\\\u001b'"),
            ("E'\\\\\r\\\r'", r"E'\\\u000d\u000d'"),
            ("t.\"\\\u{202e}\"", r#"t. U&"\\\202e""#),
            ("$a$-'\x07$a$", r" E'-''\u0007'"),
            ("U&'\\0041\r'", r"U&'\0041\000d'"),
            ("'\u{200f}'", "'\u{200f}'"),
            ("1 --\x1b\r+ 2", "1 -- \n+ 2"),
        ];
        for (sql, expected) in cases {
            assert_eq!(visible(sql), expected);
        }
    }
}
