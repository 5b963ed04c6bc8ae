//! From a path or a pipe to bytes that can be read any number of times.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Error, Result};

const BUFFER_BYTES: usize = 64 << 10;
const SPOOL_STEP_BYTES: u64 = 1 << 20;

/// The text of one file, from its first character. It is not yet checked to be UTF-8.
pub(super) type Bytes = BufReader<Box<dyn Read + Send>>;

#[derive(Clone, Debug)]
pub(super) enum Location {
    Path(PathBuf),
    Stdin,
}

/// One file of the input.
pub(super) struct Part {
    /// For messages.
    pub name: String,
    store: Store,
}

enum Store {
    /// Opened anew for each pass, so that an input of many files holds few open.
    Path(PathBuf),
    /// The copy of a pipe. It has no name on disk, so it goes with the process however that ends.
    Spooled(Arc<Mutex<File>>),
}

impl Part {
    /// Copies a pipe to its end, asking `go_on` along the way.
    pub fn new(location: &Location, go_on: &dyn Fn() -> Result<()>) -> Result<Self> {
        let Location::Path(path) = location else {
            return Self::spooled("standard input".to_owned(), io::stdin(), go_on);
        };
        let name = path.display().to_string();
        let kind = path.metadata().map_err(|cause| unreadable(&name, cause))?.file_type();
        if kind.is_dir() {
            return Err(Error::input(format!("{name} is a folder; name the files in it")));
        }
        if kind.is_file() {
            return Ok(Self { name, store: Store::Path(path.clone()) });
        }
        let pipe = File::open(path).map_err(|cause| unreadable(&name, cause))?;
        Self::spooled(name, pipe, go_on)
    }

    pub fn spooled(name: String, mut pipe: impl Read, go_on: &dyn Fn() -> Result<()>) -> Result<Self> {
        let no_room = |cause: io::Error| {
            let folder = std::env::temp_dir();
            let message = format!("cannot copy {name} to a temporary file in {}: {cause}", folder.display());
            Error::input(message + "; set TMPDIR to a folder with room for it").caused_by(cause)
        };
        let mut copy = tempfile::tempfile().map_err(no_room)?;
        let mut step = Vec::new();
        loop {
            go_on()?;
            step.clear();
            let read = pipe.by_ref().take(SPOOL_STEP_BYTES).read_to_end(&mut step);
            let read = read.map_err(|cause| unreadable(&name, cause))?;
            copy.write_all(&step).map_err(no_room)?;
            if (read as u64) < SPOOL_STEP_BYTES {
                return Ok(Self { name, store: Store::Spooled(Arc::new(Mutex::new(copy))) });
            }
        }
    }

    pub fn open(&self) -> Result<Bytes> {
        let raw: Box<dyn Read + Send> = match &self.store {
            Store::Path(path) => Box::new(File::open(path).map_err(|cause| unreadable(&self.name, cause))?),
            Store::Spooled(file) => Box::new(SpoolReader { file: Arc::clone(file), offset: 0 }),
        };
        Ok(BufReader::with_capacity(BUFFER_BYTES, self.decoded(raw)?))
    }

    /// Drops a byte order mark, and refuses what announces itself as something other than UTF-8 text.
    fn decoded(&self, mut raw: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
        let mut start = Vec::new();
        raw.by_ref().take(4).read_to_end(&mut start).map_err(|cause| unreadable(&self.name, cause))?;
        let refuse = |what: &str| Err(Error::input(format!("{} is {what}", self.name)));
        let text = match start.as_slice() {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return refuse("UTF-16; save it as UTF-8"),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] | b"PK\x03\x04" => {
                return refuse("compressed, or a workbook; unpack it or save it as CSV");
            }
            [0xef, 0xbb, 0xbf, text @ ..] | text => text.to_vec(),
        };
        Ok(Box::new(io::Cursor::new(text).chain(raw)))
    }
}

/// Keeps its own offset, because an abandoned pass may still be reading when the next one begins.
struct SpoolReader {
    file: Arc<Mutex<File>>,
    offset: u64,
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))?;
        let read = file.read(buffer)?;
        self.offset += read as u64;
        Ok(read)
    }
}

pub(super) fn unreadable(name: &str, cause: io::Error) -> Error {
    Error::input(format!("cannot read {name}: {cause}")).caused_by(cause)
}
