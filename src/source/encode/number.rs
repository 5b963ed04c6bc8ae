//! Decimal numbers, as `numeric` and as floats.

use std::str::FromStr;

use super::{split_digits, value_of};

/// Far inside `numeric`'s own limits, so that whatever parses here can be stored.
const MAX_DIGITS: usize = 10_000;
const MAX_EXPONENT: u32 = 1_000;

/// A number as it was written: ASCII digits on each side of the point, times ten to the exponent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal<'a> {
    pub negative: bool,
    pub whole: &'a [u8],
    pub fraction: &'a [u8],
    pub exponent: i32,
}

impl<'a> Decimal<'a> {
    /// Reads numbers such as `12`, `-0.50`, `+.5` and `1e-3`.
    #[inline]
    pub fn parse(text: &'a str) -> Option<Self> {
        let (negative, rest) = split_sign(text.as_bytes());
        let (whole, rest) = split_digits(rest);
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => {
                let (fraction, rest) = split_digits(rest);
                if fraction.is_empty() {
                    return None;
                }
                (fraction, rest)
            }
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => exponent(rest)?,
            _ => return None,
        };
        let digits = whole.len() + fraction.len();
        if !(1..=MAX_DIGITS).contains(&digits) {
            return None;
        }
        Some(Self {
            negative,
            whole,
            fraction,
            exponent,
        })
    }

    fn digits(&self) -> impl Iterator<Item = u16> {
        self.whole
            .iter()
            .chain(self.fraction)
            .map(|digit| u16::from(digit - b'0'))
    }

    /// Appends the number as a `numeric`: four header words, then digits in base 10,000, aligned on
    /// the point. The scale is kept, so `1.50` stays `1.50`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let header = out.len();
        out.extend_from_slice(&[0; 8]);

        let zeros = self.digits().take_while(|&digit| digit == 0).count();
        // The power of ten of the first digit that is not zero.
        let power = self.whole.len() as i32 - zeros as i32 - 1 + self.exponent;
        let mut wanted = power.rem_euclid(4) as u32 + 1;
        let mut group = 0_u16;
        for digit in self.digits().skip(zeros) {
            group = group * 10 + digit;
            wanted -= 1;
            if wanted == 0 {
                out.extend_from_slice(&group.to_be_bytes());
                group = 0;
                wanted = 4;
            }
        }
        if group != 0 {
            out.extend_from_slice(&(group * 10_u16.pow(wanted)).to_be_bytes());
        }

        let groups = (out.len() - header - 8) / 2;
        let weight = if groups == 0 { 0 } else { power.div_euclid(4) };
        let sign = if self.negative && groups > 0 {
            0x4000
        } else {
            0
        };
        let scale = (self.fraction.len() as i32 - self.exponent).max(0);
        let words = [groups as i16, weight as i16, sign, scale as i16];
        out[header..header + 8].copy_from_slice(words.map(i16::to_be_bytes).as_flattened());
    }
}

/// Parses a float as the server would. Rust and the server both round correctly, but they differ at
/// the edges, where the server refuses a number that would overflow or vanish.
#[inline]
pub(super) fn float<F: FromStr + Copy>(text: &str, is_normal: impl Fn(F) -> bool) -> Option<F> {
    let value = text.parse().ok()?;
    let exact = is_normal(value)
        || matches!(text, "NaN" | "Infinity" | "-Infinity")
        || Decimal::parse(text)?.digits().all(|digit| digit == 0);
    exact.then_some(value)
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn exponent(text: &[u8]) -> Option<i32> {
    let (negative, digits) = split_sign(text);
    if !(1..=4).contains(&digits.len()) {
        return None;
    }
    let size = value_of(digits).filter(|&size| size <= MAX_EXPONENT)? as i32;
    Some(if negative { -size } else { size })
}
