//! Finds two rows whose keys differ only in what their columns drop.
//!
//! Each row leaves a digest in one of many temporary files, by its key. Then one file at a time is
//! searched, so memory holds a small part of the input.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::io::{self, BufWriter, Read, Seek, Write};

use siphasher::sip128::{Hasher128, SipHasher13};
use tempfile::SpooledTempFile;

use super::times::{Cut, Parts};
use crate::error::{Error, OptionName, Result, message};
use crate::source::chunk::shown;
use crate::source::encode::Encoder;
use crate::source::encode::datetime::Moment;
use crate::source::feed::TextRules;
use crate::source::files::batch::Batch;
use crate::table::types::ColumnType;

const BUCKETS: usize = 64;
/// How large a bucket grows before it goes to disk.
const BUCKET_BYTES: usize = 128 << 10;

pub(super) struct Merges {
    key: Vec<KeyColumn>,
    /// Three words a row: the key as it is stored, its times as they are given, and the row's number.
    buckets: Vec<BufWriter<SpooledTempFile>>,
}

#[derive(Clone, Copy)]
struct KeyColumn {
    column: usize,
    encoder: Option<Encoder>,
    /// What it drops without the load's consent.
    cut: Option<Cut>,
}

/// Two rows that would become one.
pub(super) struct Pair {
    key: Vec<KeyColumn>,
    /// Their positions in the input, from 0.
    rows: [u64; 2],
    /// The place and the key of the first, once it has been read again.
    first: Option<(String, Vec<String>)>,
}

impl Merges {
    pub fn new(types: &[ColumnType], rules: &TextRules) -> Self {
        let column = |&column: &usize| KeyColumn {
            column,
            encoder: Encoder::of(&types[column].wire),
            cut: Cut::of(types[column].base()).filter(|cut| !rules.cast || *cut != Cut::TimeOfDay),
        };
        let bucket = |_| BufWriter::new(SpooledTempFile::new(BUCKET_BYTES));
        Self {
            key: rules.key.iter().map(column).collect(),
            buckets: (0..BUCKETS).map(bucket).collect(),
        }
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        let mut scratch = Vec::new();
        for (spans, row) in batch
            .spans
            .chunks_exact(batch.names.len())
            .zip(batch.rows_before..)
        {
            let mut stored = SipHasher13::new();
            let mut given = SipHasher13::new();
            for key in &self.key {
                let value = batch.text.get(spans[key.column].range());
                value.is_some().hash(&mut stored);
                if let Some(value) = value {
                    key.hash_stored(value, &mut scratch, &mut stored);
                    key.hash_given(value, &mut given);
                }
            }
            let stored = stored.finish128().as_u128();
            let words = [stored, given.finish().into(), row.into()].map(u128::to_le_bytes);
            let bucket = &mut self.buckets[stored as usize % BUCKETS];
            bucket.write_all(words.as_flattened()).map_err(no_room)?;
        }
        Ok(())
    }

    /// The pair whose second row comes first.
    pub fn find(self) -> Result<Option<Pair>> {
        let mut pairs = Vec::new();
        for bucket in self.buckets {
            pairs.extend(search(bucket).map_err(no_room)?);
        }
        let rows = pairs.into_iter().min_by_key(|[_, second]| *second);
        Ok(rows.map(|rows| Pair {
            key: self.key,
            rows,
            first: None,
        }))
    }
}

fn search(bucket: BufWriter<SpooledTempFile>) -> io::Result<Option<[u64; 2]>> {
    let mut file = bucket.into_inner()?;
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let mut seen = HashMap::new();
    for words in bytes.as_chunks::<16>().0.as_chunks::<3>().0 {
        let [stored, given, row] = words.map(u128::from_le_bytes);
        let (first_given, first_row) = *seen.entry(stored).or_insert((given as u64, row as u64));
        if first_given != given as u64 {
            return Ok(Some([first_row, row as u64]));
        }
    }
    Ok(None)
}

impl KeyColumn {
    fn hash_stored(&self, value: &str, scratch: &mut Vec<u8>, hasher: &mut impl Hasher) {
        let parts = || Parts::of(value);
        let kept = match self.encoder {
            Some(Encoder::Date) => parts().date,
            Some(Encoder::Time) => parts().clock,
            Some(Encoder::Timestamp) => {
                let value = value.trim_ascii();
                &value[..value.len() - parts().zone.len()]
            }
            _ => value,
        };
        scratch.clear();
        match self
            .encoder
            .and_then(|encoder| encoder.encode(kept, scratch))
        {
            Some(()) => scratch.hash(hasher),
            None => kept.hash(hasher),
        }
    }

    /// Two spellings of one instant are the same key.
    fn hash_given(&self, value: &str, hasher: &mut impl Hasher) {
        match (self.cut, Moment::parse(value)) {
            (None, _) => {}
            (Some(_), Some(moment)) => moment.utc().hash(hasher),
            (Some(_), None) => value.hash(hasher),
        }
    }
}

impl Pair {
    /// Fails at the batch that has the second row. The batches must come in order.
    pub fn refuse_in(&mut self, batch: &Batch) -> Result<()> {
        let width = batch.names.len();
        let record = |row: u64| {
            let record = row.checked_sub(batch.rows_before)? as usize;
            (record < batch.places.len()).then_some(record)
        };
        let value = |at: usize| batch.text.get(batch.spans[at].range()).unwrap_or_default();
        if let Some(record) = record(self.rows[0]) {
            let key = self
                .key
                .iter()
                .map(|key| value(record * width + key.column).to_owned());
            self.first = Some((batch.place(record).to_string(), key.collect()));
        }
        let Some((record, (place, first))) = record(self.rows[1]).zip(self.first.as_ref()) else {
            return Ok(());
        };
        for (key, first) in self.key.iter().zip(first) {
            let at = record * width + key.column;
            let Some(cut) = key.cut.filter(|_| value(at) != first) else {
                continue;
            };
            let remedy = match cut {
                Cut::TimeOfDay => message!("{} accepts that", OptionName::Cast),
                Cut::Offset if Moment::parse(value(at)).is_some() => {
                    message!("{} converts both to UTC", OptionName::Cast)
                }
                Cut::Offset => message!(
                    "{} with {} UTC converts both",
                    OptionName::Cast,
                    OptionName::Timezone
                ),
                Cut::ClockOffset => message!("{} can convert both", OptionName::Derive),
            };
            let first = shown(first);
            let part = cut.part();
            let why = message!(
                "and {first} ({place}) would be one key, since the column has no {part}; change its \
                 type, or else {}",
                remedy
            );
            return Err(batch.refuse(at, why));
        }
        Ok(())
    }
}

fn no_room(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let folder = folder.display();
    Error::input(format!(
        "cannot compare the input's keys in {folder}: {cause}; set TMPDIR to a folder with room"
    ))
    .caused_by(cause)
}
