//! Reads Arrow's IPC file format, which is also Feather, and its stream format.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, Fields};

use crate::error::{Error, Result};
use crate::source::files::part::{ARROW_FILE, Part};

pub(super) enum Reader {
    File(FileReader<File>),
    Stream(StreamReader<Watched>),
}

/// Notes whether a read has met the end of the input.
pub(super) struct Watched {
    input: BufReader<Box<dyn Read + Send>>,
    has_ended: bool,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.has_ended |= read == 0 && !buffer.is_empty();
        Ok(read)
    }
}

impl Reader {
    pub fn new(part: &Part) -> Result<Self> {
        let mut start = Vec::new();
        let mut magic = part.bytes()?.take(ARROW_FILE.len() as u64);
        magic
            .read_to_end(&mut start)
            .map_err(|cause| failed(cause.into()))?;
        let reader = if start == ARROW_FILE {
            FileReader::try_new(part.file()?, None).map(Self::File)
        } else {
            let input = Watched {
                input: BufReader::new(part.bytes()?),
                has_ended: false,
            };
            StreamReader::try_new(input, None).map(Self::Stream)
        };
        reader.map_err(failed)
    }

    pub fn fields(&self) -> Fields {
        match self {
            Self::File(reader) => reader.schema().fields().clone(),
            Self::Stream(reader) => reader.schema().fields().clone(),
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let stream = match self {
            Self::File(reader) => return reader.next().transpose().map_err(failed),
            Self::Stream(stream) => stream,
        };
        let batch = stream.next().transpose().map_err(failed)?;
        if batch.is_some() {
            return Ok(batch);
        }
        // The format lets a stream just stop, but so does one whose producer has died.
        let input = stream.get_mut();
        if input.has_ended {
            return Err(damaged("its end-of-stream marker is missing"));
        }
        if input.read(&mut [0]).map_err(|cause| failed(cause.into()))? > 0 {
            let message =
                "more follows the end of the stream; give each stream as a file of its own";
            return Err(Error::input(message));
        }
        Ok(None)
    }
}

fn failed(cause: ArrowError) -> Error {
    damaged(&cause).caused_by(cause)
}

pub(super) fn damaged(why: impl Display) -> Error {
    Error::input(format!(
        "the file is cut off, damaged or not Arrow ({why}); write or copy it again, and with no \
         type outside Arrow's standard, such as Int128"
    ))
}
