//! Keeps in a temporary file what a comparison cannot hold in memory.

use std::collections::VecDeque;
use std::io::{self, SeekFrom};
use std::sync::Arc;

use bytes::{Buf, BufMut};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::plan::failure::Failure;
use crate::plan::obstacles::Reason;
use crate::source::feed::{Chunk, CopyFormat, Origin};

/// The file has no name, so it goes with the process. All is written before anything is read.
pub(super) struct Spool {
    file: File,
    length: u64,
}

/// Where some bytes lie in a spool.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    start: u64,
    length: usize,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: File::from_std(tempfile::tempfile()?),
            length: 0,
        })
    }

    pub async fn put(&mut self, bytes: &[u8]) -> Result<Extent, Failure> {
        self.file.write_all(bytes).await.map_err(fall_back)?;
        let start = self.length;
        self.length += bytes.len() as u64;
        Ok(Extent {
            start,
            length: bytes.len(),
        })
    }

    pub async fn get(&mut self, extent: Extent) -> Result<Vec<u8>, Failure> {
        let mut bytes = vec![0; extent.length];
        let reading = async {
            // A write that has failed says so only now.
            self.file.flush().await?;
            self.file.seek(SeekFrom::Start(extent.start)).await?;
            self.file.read_exact(&mut bytes).await
        };
        reading.await.map_err(fall_back)?;
        Ok(bytes)
    }
}

fn fall_back(error: io::Error) -> Failure {
    let why = format!("a temporary file for comparing the rows has failed: {error}");
    Failure::FallBack(Reason::new(why))
}

/// A source's chunks, to be read once more.
pub(super) struct SpooledChunks {
    spool: Spool,
    chunks: VecDeque<Spooled>,
}

struct Spooled {
    format: CopyFormat,
    origin: Arc<Origin>,
    data: Extent,
    /// Each row's end and place.
    rows: Extent,
}

impl SpooledChunks {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            spool: Spool::new()?,
            chunks: VecDeque::new(),
        })
    }

    pub async fn push(&mut self, chunk: Chunk) -> Result<(), Failure> {
        let mut rows = Vec::with_capacity(16 * chunk.ends.len());
        for (end, place) in chunk.ends.iter().zip(&chunk.places) {
            rows.put_u64(*end as u64);
            rows.put_u64(*place);
        }
        let spooled = Spooled {
            format: chunk.format,
            origin: chunk.origin,
            data: self.spool.put(&chunk.data).await?,
            rows: self.spool.put(&rows).await?,
        };
        self.chunks.push_back(spooled);
        Ok(())
    }

    pub async fn next(&mut self) -> Result<Option<Chunk>, Failure> {
        let Some(spooled) = self.chunks.pop_front() else {
            return Ok(None);
        };
        let data = self.spool.get(spooled.data).await?;
        let rows = self.spool.get(spooled.rows).await?;
        let end_and_place = |mut row: &[u8]| (row.get_u64() as usize, row.get_u64());
        let (ends, places) = rows.chunks(16).map(end_and_place).unzip();
        Ok(Some(Chunk {
            doubtful: Vec::new(),
            rejects: Vec::new(),
            format: spooled.format,
            data,
            ends,
            places,
            origin: spooled.origin,
        }))
    }
}
