//! Sees on the client, while the server is busy, that no two staged rows share a key.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::fields::binary_field;
use crate::source::feed::CopyFormat;

/// Their hashes take 32 MB.
const MOST_ROWS: usize = 4 << 20;

/// It gives up on a NULL, on text and on too many rows, and leaves those to the server.
pub(super) struct Keys {
    positions: Vec<usize>,
    hashes: Option<Vec<u64>>,
}

impl Keys {
    /// For a key with these positions in a row, if it has any.
    pub fn new(positions: Option<Vec<usize>>) -> Self {
        let positions = positions.unwrap_or_default();
        Self {
            hashes: (!positions.is_empty()).then(Vec::new),
            positions,
        }
    }

    pub fn add(&mut self, row: &[u8], format: CopyFormat) {
        let Some(hashes) = &mut self.hashes else {
            return;
        };
        let mut hasher = DefaultHasher::new();
        let readable = format == CopyFormat::Binary && hashes.len() < MOST_ROWS;
        if readable
            && self.positions.iter().all(|at| {
                binary_field(row, *at)
                    .map(|field| field.hash(&mut hasher))
                    .is_some()
            })
        {
            hashes.push(hasher.finish());
        } else {
            self.hashes = None;
        }
    }

    /// Whether all differ for sure.
    pub fn differ(self) -> bool {
        self.hashes.is_some_and(|mut hashes| {
            hashes.sort_unstable();
            hashes.windows(2).all(|pair| pair[0] != pair[1])
        })
    }
}
