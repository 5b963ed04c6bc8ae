//! Finds how much room the values of a column need.

use super::batch::Batch;
use crate::source::encode::number::Decimal;
use crate::source::feed::Extent;
use crate::table::types::{ColumnType, Room};

/// Grows each column's extent to hold the batch, whose numbers must be plainly spelt. A value that is
/// no number needs no room among numbers.
pub(super) fn grow(extents: &mut [Extent], types: &[ColumnType], batch: &Batch) {
    for (column, (extent, ty)) in extents.iter_mut().zip(types).enumerate() {
        let Some(room) = ty.room() else { continue };
        for (_, value) in batch.values(column) {
            if let Room::Characters(_) = room {
                // The server drops the spaces that do not fit.
                let length = value.trim_end_matches(' ').chars().count();
                extent.characters = extent.characters.max(length);
            } else if let Some(number) = Decimal::parse(value.trim_ascii()) {
                grow_for_number(extent, number);
            }
        }
    }
}

fn grow_for_number(extent: &mut Extent, number: Decimal<'_>) {
    let digits = || number.whole.iter().chain(number.fraction);
    let count = digits().count() as i32;
    let leading_zeros = digits().take_while(|digit| **digit == b'0').count() as i32;
    if leading_zeros == count {
        return;
    }
    let trailing_zeros = digits().rev().take_while(|digit| **digit == b'0').count() as i32;
    let point = number.whole.len() as i32 + number.exponent;
    let whole_digits = (point - leading_zeros).max(0) as usize;
    let scale = (count - trailing_zeros - point).max(0) as usize;

    let mut integer_bytes = 16;
    if scale == 0 && whole_digits < 20 {
        let padded = digits()
            .chain(std::iter::repeat(&b'0'))
            .take(point as usize);
        let size = padded.fold(0, |size, digit| size * 10 + i128::from(digit - b'0'));
        let size = size - i128::from(number.negative);
        let mut sizes = [2, 4, 8].into_iter();
        integer_bytes = sizes
            .find(|bytes| size < 1 << (8 * bytes - 1))
            .unwrap_or(16);
    }
    extent.integer_bytes = extent.integer_bytes.max(integer_bytes);
    extent.whole_digits = extent.whole_digits.max(whole_digits);
    extent.scale = extent.scale.max(scale);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_at_either_end_need_no_room() {
        let cases = [
            ("-32768", (2, 5, 0)),
            ("32768.00", (4, 5, 0)),
            ("003e9", (8, 10, 0)),
            ("9223372036854775808", (16, 19, 0)),
            ("0.0120", (16, 0, 3)),
            ("0.000", (0, 0, 0)),
        ];
        for (value, needed) in cases {
            let mut extent = Extent::default();
            grow_for_number(&mut extent, Decimal::parse(value).unwrap());
            let found = (extent.integer_bytes, extent.whole_digits, extent.scale);
            assert_eq!(found, needed, "{value}");
        }
    }
}
