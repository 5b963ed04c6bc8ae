//! What a number loses in a column with fewer digits.

use crate::source::encode::number::Decimal;

/// From here on, a float does not have every whole number.
const EXACT_FLOATS: i128 = 1 << 53;
/// More than any integer type has. The server refuses what is longer.
const MOST_DIGITS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loss {
    Fraction,
    /// The program that wrote it has probably cut some.
    Digits,
}

/// The nearest whole number to one that is written with a point or an exponent, and how the two may
/// differ. Halves go away from zero, as for `numeric`.
#[inline]
pub(super) fn whole(value: &str) -> Option<(i128, Option<Loss>)> {
    if !value.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        return None;
    }
    let number = Decimal::parse(value.trim_ascii())?;
    let digits = [number.whole, number.fraction].concat();
    let point = number.whole.len() as i32 + number.exponent;
    let kept = point.max(0) as usize;
    if kept > MOST_DIGITS {
        return None;
    }
    let digit = |at: usize| digits.get(at).map_or(0, |digit| i128::from(digit - b'0'));
    let rounds_up = point >= 0 && digit(kept) >= 5;
    let size = (0..kept).fold(0, |size, at| size * 10 + digit(at)) + i128::from(rounds_up);

    // Spreadsheets write `1.05076E+11`, and C's `%g` the same in lower case. R's `1e+05` and Java's
    // `1.0E7` are exact.
    let is_cut =
        kept > digits.len() && (value.contains("E+") || (value.contains("e+") && digits.len() > 2));
    let loss = if digits.iter().skip(kept).any(|digit| *digit != b'0') {
        Some(Loss::Fraction)
    } else {
        (size != 0 && (is_cut || size >= EXACT_FLOATS)).then_some(Loss::Digits)
    };
    Some((if number.negative { -size } else { size }, loss))
}

#[inline]
pub(super) fn is_cut_by_spreadsheet(value: &str) -> bool {
    value.contains('E') && whole(value).is_some_and(|(_, loss)| loss == Some(Loss::Digits))
}

/// The digits after the point of a `numeric` with this modifier, if it limits them.
pub(super) fn scale(modifier: i32) -> Option<usize> {
    // Postgres packs the scale into eleven bits, of which the highest is the sign.
    let scale = usize::try_from(modifier - 4).ok()? & 0x7ff;
    (scale < 0x400).then_some(scale)
}

/// Whether a number has a digit other than 0 beyond so many decimals.
#[inline]
pub(super) fn is_finer_than(value: &str, scale: usize) -> bool {
    let decimals = value.bytes().rev().take_while(u8::is_ascii_digit).count();
    let mark = value.as_bytes()[..value.len() - decimals].last();
    if mark.is_none() || (mark == Some(&b'.') && decimals <= scale) {
        return false;
    }
    Decimal::parse(value.trim_ascii()).is_some_and(|number| {
        let kept = number.whole.len() as i32 + number.exponent + scale as i32;
        let digits = number.whole.iter().chain(number.fraction);
        digits
            .skip(kept.max(0) as usize)
            .any(|digit| *digit != b'0')
    })
}

#[cfg(test)]
mod tests {
    use super::Loss::*;
    use super::*;

    #[test]
    fn a_number_is_whole_only_if_all_its_digits_are_known() {
        let cases = [
            ("4.0", 4, None),
            ("-0.00", 0, None),
            ("1e+05", 100_000, None),
            ("1.0E7", 10_000_000, None),
            ("1.25E+02", 125, None),
            ("0.00E+00", 0, None),
            ("-4.5", -5, Some(Fraction)),
            ("9e-2", 0, Some(Fraction)),
            ("1.05076E+11", 105_076_000_000, Some(Digits)),
            ("1E+11", 100_000_000_000, Some(Digits)),
            ("1.23457e+06", 1_234_570, Some(Digits)),
            ("9007199254740992.0", 1 << 53, Some(Digits)),
        ];
        for (value, number, loss) in cases {
            assert_eq!(whole(value), Some((number, loss)), "{value}");
        }
        for value in ["4", "0x1E", "1e999", "four"] {
            assert_eq!(whole(value), None, "{value}");
        }
    }

    #[test]
    fn only_a_digit_that_is_not_zero_is_rounded_away() {
        let values = ["1.005", "1e-3", "1.500", "-12", "1.25", "1.005e1"];
        let finer = values.map(|value| is_finer_than(value, 2));
        assert_eq!(finer, [true, true, false, false, false, false]);
    }
}
