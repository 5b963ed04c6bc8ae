//! One file of the input, whose bytes can be read any number of times.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

use super::options::Format;
use super::stamp::{Stamp, Unchanged};
use crate::error::{Error, Message, Result, message};
use crate::source::file_set::ListedFile;

const CHECKSUM_STEP_BYTES: usize = 256 << 10;
const SPOOL_STEP_BYTES: u64 = 1 << 20;
/// How Arrow's two IPC formats begin.
pub(super) const ARROW_FILE: &[u8] = b"ARROW1\0\0";
pub(super) const ARROW_STREAM: &[u8] = &[0xff; 4];

#[derive(Clone)]
pub(super) struct Part {
    /// What messages call it.
    pub name: String,
    pub format: Format,
    /// Whether an option or its extension has told the format. If not, its content will.
    pub has_format: bool,
    /// The columns that its folders supply. `None` is NULL.
    pub path_columns: Vec<(String, Option<String>)>,
    store: Store,
}

#[derive(Clone)]
enum Store {
    /// Opened anew for each pass, so that an input of many files holds few open.
    Path(PathBuf, Stamp),
    /// The copy of a pipe. It has no name on disk, so it goes with the process however that ends.
    Spooled(Arc<Mutex<File>>),
}

impl Part {
    /// The file at `path`. It counts as CSV until its format is known.
    pub fn at(path: &Path, metadata: &Metadata) -> Self {
        let store = Store::Path(path.to_owned(), Stamp::of(metadata));
        Self::new(path.display().to_string(), store)
    }

    /// Copies a pipe to its end, asking `go_on` along the way.
    pub fn spooled(
        name: String,
        mut pipe: impl Read,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let no_room = |cause: io::Error| {
            let folder = std::env::temp_dir();
            let message = format!(
                "cannot copy {name} to a temporary file in {}: {cause}",
                folder.display()
            );
            Error::input(message + "; set TMPDIR to a folder with room for it").caused_by(cause)
        };
        let mut copy = tempfile::tempfile().map_err(no_room)?;
        let mut step = Vec::new();
        let mut line_bytes = 0;
        let mut is_arrow = None;
        loop {
            go_on()?;
            step.clear();
            let read = pipe.by_ref().take(SPOOL_STEP_BYTES).read_to_end(&mut step);
            let read = read.map_err(|cause| unreadable(&name, cause))?;
            copy.write_all(&step).map_err(no_room)?;
            // An endless line would fill the disk before any reader saw it. Only Arrow, which is
            // not compressed, goes this far without one of these bytes.
            let is_arrow = *is_arrow.get_or_insert_with(|| {
                step.starts_with(ARROW_FILE) || step.starts_with(ARROW_STREAM)
            });
            line_bytes = if memchr::memchr3(b'\n', b'\r', b'}', &step).is_some() {
                0
            } else {
                line_bytes + read
            };
            if line_bytes > 256 << 20 && !is_arrow {
                return Err(Error::input(format!(
                    "{name} has a line of over 256 MiB; check that it is the right input"
                ))
                .in_file(&name));
            }
            if (read as u64) < SPOOL_STEP_BYTES {
                return Ok(Self::new(name, Store::Spooled(Arc::new(Mutex::new(copy)))));
            }
        }
    }

    fn new(name: String, store: Store) -> Self {
        Self {
            name,
            format: Format::Csv,
            has_format: false,
            path_columns: Vec::new(),
            store,
        }
    }

    /// `None` for a pipe.
    pub fn listed(&self) -> Result<Option<ListedFile>> {
        let Store::Path(path, stamp) = &self.store else {
            return Ok(None);
        };
        let path = path.canonicalize();
        let path = path.map_err(|cause| unreadable(&self.name, cause))?;
        Ok(Some(ListedFile {
            // Two names that are not UTF-8 must still differ.
            path: path
                .to_str()
                .map_or_else(|| format!("{path:?}"), str::to_owned),
            bytes: stamp.bytes(),
            stamp: stamp.text(),
        }))
    }

    /// Its SHA-256 in hexadecimal, asking `go_on` along the way.
    pub fn checksum(&self, go_on: &dyn Fn() -> Result<()>) -> Result<String> {
        let mut bytes = io::BufReader::with_capacity(CHECKSUM_STEP_BYTES, self.stored_bytes()?);
        let mut hasher = Sha256::new();
        loop {
            go_on()?;
            let step = bytes.fill_buf();
            let step = step.map_err(|cause| unreadable(&self.name, cause))?;
            if step.is_empty() {
                let digits = hasher.finalize().into_iter();
                return Ok(digits.map(|byte| format!("{byte:02x}")).collect());
            }
            hasher.update(step);
            let length = step.len();
            bytes.consume(length);
        }
    }

    /// Fails if the file is no longer the one that was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        let Store::Path(path, stamp) = &self.store else {
            return Ok(());
        };
        path.metadata()
            .and_then(|now| stamp.check(&now))
            .map_err(|cause| unreadable(&self.name, cause))
    }

    /// The file itself, for a format that seeks. What is read from it counts only after
    /// [`Part::check_unchanged`].
    pub fn file(&self) -> Result<File> {
        // A pipe that has taken its place would not open until someone wrote to it.
        self.check_unchanged()?;
        let file = match &self.store {
            Store::Path(path, _) => File::open(path),
            Store::Spooled(file) => file
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .try_clone(),
        };
        file.map_err(|cause| unreadable(&self.name, cause))
    }

    fn stored_bytes(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match &self.store {
            Store::Path(_, stamp) => Box::new(Unchanged {
                file: self.file()?,
                stamp: *stamp,
            }),
            Store::Spooled(file) => Box::new(SpoolReader {
                file: Arc::clone(file),
                offset: 0,
            }),
        })
    }

    /// Its bytes from the start, decompressed.
    pub fn bytes(&self) -> Result<Box<dyn Read + Send>> {
        let mut raw = self.stored_bytes()?;
        let mut start = Vec::new();
        raw.by_ref()
            .take(4)
            .read_to_end(&mut start)
            .map_err(|cause| unreadable(&self.name, cause))?;
        let whole = io::Cursor::new(start.clone()).chain(raw);
        let refuse =
            |what: &str| Err(Error::input(format!("{} is {what}", self.name)).in_file(&self.name));
        match start[..] {
            // `GzDecoder` would stop in silence after the first of several members.
            #[cfg(feature = "compression")]
            [0x1f, 0x8b, ..] => Ok(Box::new(Unpacked(flate2::read::MultiGzDecoder::new(whole)))),
            #[cfg(feature = "compression")]
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Ok(Box::new(Unpacked(
                zstd::Decoder::new(whole).map_err(|cause| unreadable(&self.name, cause))?,
            ))),
            #[cfg(not(feature = "compression"))]
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] => {
                refuse("compressed, which needs pgwright's `compression` feature")
            }
            [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] => {
                refuse("a zip archive or a workbook; unpack it, or save it as CSV")
            }
            [0xfd, b'7', b'z', b'X'] | [b'B', b'Z', b'h', b'9'] => {
                refuse("compressed with xz or bzip2; unpack it, or use gzip or zstd")
            }
            _ => Ok(Box::new(whole)),
        }
    }
}

/// Says what a decompressor's failure means.
#[cfg(feature = "compression")]
struct Unpacked<R>(R);

#[cfg(feature = "compression")]
impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::Interrupted => cause,
            _ if ours(&cause).is_some() => cause,
            _ => io::Error::other(format!(
                "its compressed data is cut off or damaged ({cause}); fetch it again"
            )),
        })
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
    Error::input(message!("cannot read {name}: {}", message_of(&cause)))
        .in_file(name)
        .caused_by(cause)
}

/// What a failed read says.
pub(super) fn message_of(cause: &io::Error) -> Message {
    match ours(cause) {
        Some(ours) => ours.into(),
        None => cause.to_string().into(),
    }
}

/// A reader can only fail with an I/O error, so ours put an error of our own inside, whose message
/// may name an option.
fn ours(cause: &io::Error) -> Option<&Error> {
    cause.get_ref()?.downcast_ref()
}
