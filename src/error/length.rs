//! Keeps a message short enough to read and to log, whatever values it quotes.

/// The most characters of a whole message.
pub(super) const MESSAGE: usize = 1800;
/// The most of the server's message, detail or hint. It quotes values whole.
pub(super) const SERVER_TEXT: usize = 500;

const GAP: &str = " [...] ";

/// Cuts `text` down to `most` characters. It is the middle that goes, since a message starts with
/// where and ends with what to do.
pub(super) fn shorten(text: &mut String, most: usize) {
    if text.chars().nth(most).is_none() {
        return;
    }
    let tail = most / 3;
    let head = most - tail - GAP.len();
    let mut starts = text.char_indices().map(|(at, _)| at);
    if let Some((from, to)) = starts.nth(head).zip(starts.nth_back(tail - 1)) {
        text.replace_range(from..to, GAP);
        text.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_middle_of_a_long_text_is_lost() {
        let shortened = |text: &str| {
            let mut text = text.to_owned();
            shorten(&mut text, 15);
            text
        };
        assert_eq!(shortened(&"é".repeat(15)), "é".repeat(15));
        assert_eq!(shortened("àbcdefghijklmnöp"), "àbc [...] lmnöp");
    }
}
