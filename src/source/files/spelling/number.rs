//! Numbers with either decimal mark, and with thousands separators.

/// What may separate thousands, besides whichever of the point and the comma is not the decimal
/// mark.
const SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];
const MINUS: char = '\u{2212}';

/// The number as the server spells it, with every digit kept, if `mark` can be its decimal mark.
pub(super) fn read(value: &str, mark: char) -> Option<String> {
    let mut plain = String::with_capacity(value.len());
    let rest = signed(value.trim(), &mut plain);
    let (mantissa, exponent) = cut(rest, &['e', 'E']);
    let (whole, fraction) = cut(mantissa, &[mark]);
    match whole.chars().find(|c| !c.is_ascii_digit()) {
        None => plain.push_str(whole),
        Some(separator) if exponent.is_none() && is_grouped(whole, separator, mark) => {
            plain.extend(whole.split(separator));
        }
        Some(_) => return None,
    }
    match fraction {
        Some(digits) if are_digits(digits) => plain.extend([".", digits]),
        // `1.` is a number, but `1,` is a piece of a list.
        Some("") if mark == '.' && !whole.is_empty() => {}
        None if !whole.is_empty() => {}
        _ => return None,
    }
    if let Some(exponent) = exponent {
        plain.push_str(&rest[mantissa.len()..=mantissa.len()]);
        let digits = signed(exponent, &mut plain);
        if !are_digits(digits) {
            return None;
        }
        plain.push_str(digits);
    }
    Some(plain)
}

/// Moves the sign, if any, to `plain`.
fn signed<'a>(text: &'a str, plain: &mut String) -> &'a str {
    let Some(rest) = text.strip_prefix(['-', '+', MINUS]) else {
        return text;
    };
    plain.push(if text.starts_with('+') { '+' } else { '-' });
    rest
}

fn cut<'a>(text: &'a str, at: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(at)
        .map_or((text, None), |(before, after)| (before, Some(after)))
}

fn are_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the digits are grouped in threes, or with commas in the Indian way, which is in twos and
/// then a three.
fn is_grouped(whole: &str, separator: char, mark: char) -> bool {
    let known =
        SEPARATORS.contains(&separator) || (matches!(separator, '.' | ',') && separator != mark);
    let in_groups_of = |size: usize| {
        let mut groups = whole.split(separator);
        groups
            .next()
            .is_some_and(|first| first.len() <= size && !first.starts_with('0'))
            && groups.next_back().is_some_and(|last| last.len() == 3)
            && groups.all(|group| group.len() == size)
    };
    known
        && whole.split(separator).all(are_digits)
        && (in_groups_of(3) || (separator == ',' && in_groups_of(2)))
}
