//! Spells out the characters that a terminal would obey. Everything that `output` prints passes
//! through here.

/// Whether it moves the cursor, starts an escape sequence or reorders the text around it.
fn is_obeyed(character: char) -> bool {
    let sets_direction = matches!(
        character,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    character.is_control() || sets_direction
}

/// Text that stays on one line: a message, or a value that is to be part of a layout.
pub fn printable(text: &str) -> String {
    replaced(text, |character| character.escape_default().to_string())
}

/// Text that has been laid out, and so keeps its line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    replaced(text, |character| match character {
        '\n' | '\t' => character.to_string(),
        _ => character.escape_default().to_string(),
    })
}

/// Compact JSON, with the same value. Such characters can only be in its strings.
pub fn printable_json(json: &str) -> String {
    replaced(json, |character| format!("\\u{:04x}", u32::from(character)))
}

fn replaced(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_obeyed(character) {
            safe.push_str(&spell(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\n\r\x1b\x7f\u{9b}\u{202e}";

    #[test]
    fn only_a_layout_keeps_its_lines() {
        assert_eq!(printable(HOSTILE), r"é\n\r\u{1b}\u{7f}\u{9b}\u{202e}");
        assert_eq!(printable_lines("a\n\tb\r"), "a\n\tb\\r");
    }

    #[test]
    fn json_keeps_its_value() {
        let json = printable_json(&serde_json::to_string(HOSTILE).unwrap());
        assert!(!json.contains(is_obeyed), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
    }
}
