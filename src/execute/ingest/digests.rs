//! Finds the rows that two sides have in common, by digests of their bytes.

use std::io;

use bytes::{Buf, BufMut};
use postgres_types::Type;
use siphasher::sip128::SipHasher13;

use super::fields::fields;
use super::row_set::RowSet;
use super::spool::{Extent, Spool};
use crate::plan::failure::Failure;
use crate::plan::obstacles::Reason;
use crate::table::Column;

/// Equal digests fall into the same bucket, so the sides are paired one bucket at a time.
const BUCKETS: usize = 256;
/// A bucket goes to the spool in blocks of this size.
const BLOCK_BYTES: usize = 32 << 10;
/// A digest and its row's position.
const ENTRY_BYTES: usize = 20;
const MOST_ROWS: u32 = 200_000_000;
/// Only a row that repeats very often fills a bucket sooner. Two of them take 54 MB to pair.
const MOST_BUCKET_BYTES: usize = 16 << 20;
/// Where a binary `numeric` says how many digits to show after the point.
const DISPLAY_SCALE: std::ops::Range<usize> = 6..8;

/// A keyed hash of 128 bits. Its key is drawn for each write and never leaves the process, so
/// nobody can craft two rows with one digest.
#[derive(Clone)]
pub(super) struct Digester {
    hasher: SipHasher13,
    /// The positions of the `numeric` columns that set their own scale. `1.5` is stored as `1.50`.
    scaled: Vec<usize>,
    /// Room to work in.
    row: Vec<u8>,
}

impl Digester {
    pub fn new(columns: &[Column]) -> io::Result<Self> {
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(io::Error::other)?;
        let is_scaled = |at: &usize| {
            let ty = &columns[*at].ty;
            *ty.base() == Type::NUMERIC && ty.modifier >= 0
        };
        Ok(Self {
            hasher: SipHasher13::new_with_key(&key),
            scaled: (0..columns.len()).filter(is_scaled).collect(),
            row: Vec::new(),
        })
    }

    /// `row` is in the binary format.
    pub fn digest(&mut self, row: &[u8]) -> u128 {
        let Some(&last) = self.scaled.last() else {
            return self.hasher.hash(row).as_u128();
        };
        row.clone_into(&mut self.row);
        let mut start = 2;
        for (at, field) in fields(&row[2..]).enumerate().take(last + 1) {
            let end = start + 4 + field.map_or(0, <[u8]>::len);
            let value = &mut self.row[start + 4..end];
            if self.scaled.contains(&at)
                && let Some(scale) = value.get_mut(DISPLAY_SCALE)
            {
                scale.fill(0);
            }
            start = end;
        }
        self.hasher.hash(&self.row).as_u128()
    }
}

/// The digests of one side's rows.
pub(super) struct Digests {
    spool: Spool,
    buckets: Vec<Bucket>,
    rows: u32,
}

#[derive(Default)]
struct Bucket {
    spooled: Vec<Extent>,
    /// The size of those.
    bytes: usize,
    held: Vec<u8>,
}

impl Digests {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            spool: Spool::new()?,
            buckets: (0..BUCKETS).map(|_| Bucket::default()).collect(),
            rows: 0,
        })
    }

    pub fn rows(&self) -> u64 {
        self.rows.into()
    }

    /// Takes the side's next row. One with no digest is paired with none.
    pub fn add(&mut self, digest: Option<u128>) {
        if let Some(digest) = digest {
            let held = &mut self.buckets[digest as usize % BUCKETS].held;
            held.put_u128(digest);
            held.put_u32(self.rows);
        }
        self.rows += 1;
    }

    /// Call it after each chunk of rows.
    pub async fn spill(&mut self) -> Result<(), Failure> {
        for bucket in &mut self.buckets {
            if bucket.held.len() >= BLOCK_BYTES {
                bucket.spooled.push(self.spool.put(&bucket.held).await?);
                bucket.bytes += std::mem::take(&mut bucket.held).len();
            }
            if bucket.bytes > MOST_BUCKET_BYTES || self.rows > MOST_ROWS {
                let reason = Reason::new("there are too many rows to compare on the client");
                return Err(Failure::FallBack(reason));
            }
        }
        Ok(())
    }

    /// Pairs each row with at most one of the `other` side. Returns the paired rows of each.
    pub async fn pair(mut self, mut other: Self) -> Result<(RowSet, RowSet), Failure> {
        let mut paired = (RowSet::default(), RowSet::default());
        for at in 0..BUCKETS {
            let mut theirs = other.sorted(at).await?.into_iter().peekable();
            for (digest, row) in self.sorted(at).await? {
                while theirs.next_if(|(their, _)| *their < digest).is_some() {}
                if let Some((_, their_row)) = theirs.next_if(|(their, _)| *their == digest) {
                    paired.0.insert(row as usize);
                    paired.1.insert(their_row as usize);
                }
            }
        }
        Ok(paired)
    }

    async fn sorted(&mut self, at: usize) -> Result<Vec<(u128, u32)>, Failure> {
        let Bucket { spooled, held, .. } = std::mem::take(&mut self.buckets[at]);
        let entry = |mut bytes: &[u8]| (bytes.get_u128(), bytes.get_u32());
        let mut entries: Vec<(u128, u32)> = held.chunks(ENTRY_BYTES).map(entry).collect();
        for extent in spooled {
            let block = self.spool.get(extent).await?;
            entries.extend(block.chunks(ENTRY_BYTES).map(entry));
        }
        entries.sort_unstable_by_key(|(digest, _)| *digest);
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn side(digests: impl Iterator<Item = u128>) -> Digests {
        let mut side = Digests::new().unwrap();
        for digest in digests {
            side.add(Some(digest * BUCKETS as u128));
            side.spill().await.unwrap();
        }
        side
    }

    #[tokio::test]
    async fn a_row_is_paired_once_even_after_its_digest_has_been_spooled() {
        let twice = side((0..5000).chain(0..5000)).await;
        assert!(!twice.buckets[0].spooled.is_empty());
        let (ours, theirs) = twice.pair(side(4000..6000).await).await.unwrap();
        assert_eq!((ours.count(), theirs.count()), (1000, 1000));
        assert!(ours.contains(4000) != ours.contains(9000));
        assert!(theirs.contains(999) && !theirs.contains(1000));
    }
}
