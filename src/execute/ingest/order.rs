//! Puts the rows of one COPY in about the order of an index, which the server then fills faster.

use super::fields::{binary_field, binary_rows};

/// Fewer rows gain nothing.
const FEWEST_ROWS: usize = 1000;

/// Sorts binary rows by the bytes of their fields at `positions`. That keeps near values together,
/// whatever the type.
pub(super) fn sort(data: &mut [u8], count: usize, positions: &[usize]) {
    if positions.is_empty() || count < FEWEST_ROWS {
        return;
    }
    let mut rows = Vec::with_capacity(count);
    rows.extend(binary_rows(data));
    rows.sort_by_cached_key(|row| {
        positions
            .iter()
            .map(|at| binary_field(row, *at))
            .collect::<Vec<_>>()
    });
    let sorted = rows.concat();
    data[..sorted.len()].copy_from_slice(&sorted);
}
