//! One Parquet or Arrow file, as Arrow batches.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::RecordBatch;
use arrow_schema::Fields;

use super::{ipc, parquet};
use crate::error::{Error, Result};
use crate::source::files::options::Format;
use crate::source::files::part::Part;

pub(super) struct Opened<'a> {
    pub fields: Fields,
    part: &'a Part,
    reader: Reader,
}

enum Reader {
    Parquet(parquet::Reader),
    Ipc(Box<ipc::Reader>),
}

impl<'a> Opened<'a> {
    pub fn new(part: &'a Part) -> Result<Self> {
        within(part, || {
            let (fields, reader) = if part.format == Format::Parquet {
                let (fields, reader) = parquet::Reader::new(part.file()?)?;
                (fields, Reader::Parquet(reader))
            } else {
                let reader = ipc::Reader::new(part)?;
                (reader.fields(), Reader::Ipc(Box::new(reader)))
            };
            if fields.is_empty() {
                return Err(Error::input("the file has no columns"));
            }
            Ok(Self {
                fields,
                part,
                reader,
            })
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        within(self.part, || match &mut self.reader {
            Reader::Parquet(reader) => reader.next_batch(),
            Reader::Ipc(reader) => reader.next_batch(),
        })
    }
}

/// Does `work` on a file, and names the file in any error. A panic becomes an error too, because
/// the decoders panic on some damaged files.
pub(super) fn within<T>(part: &Part, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let why = "it cannot be decoded";
        Err(match part.format {
            Format::Parquet => parquet::damaged(why),
            _ => ipc::damaged(why),
        })
    });
    // A file that has changed may look damaged, or sound.
    part.check_unchanged()?;
    result.map_err(|error| error.in_file(&part.name).at(&part.name))
}
