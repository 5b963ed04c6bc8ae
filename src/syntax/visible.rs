//! Respells SQL so that it holds no character which a terminal or an editor would obey.

use super::lexer::{self, Region};

/// A control character, or one that reorders the text around it. Line breaks and tabs are layout.
fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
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
        let text = &sql[range];
        if text.contains(is_hidden) {
            respelled(region, text)
        } else {
            text.to_owned()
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
            ("1 --\x1b\r+ 2", "1 -- \n+ 2"),
        ];
        for (sql, expected) in cases {
            assert_eq!(visible(sql), expected);
        }
    }
}
