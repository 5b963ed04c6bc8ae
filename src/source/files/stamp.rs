//! Notices that a file has changed since it was listed.
//!
//! A write reads a file several times: for its header, its types, its rows, and again after a
//! fallback. Every read is checked against one stamp, so all of them see the same contents.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::error::Error;

/// What the file system says of one version of a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// Its number and the time of its last change. A copy may keep `modified`, but not these.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn bytes(self) -> u64 {
        self.bytes
    }

    /// As the ledger keeps it. Another spelling would only have each file read once more.
    pub fn text(self) -> String {
        let since_1970 = self
            .modified
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = since_1970.unwrap_or_default().as_nanos();
        #[cfg(unix)]
        let (number, seconds, nanoseconds) = self.inode;
        #[cfg(not(unix))]
        let (number, seconds, nanoseconds) = (0, 0, 0);
        format!("{modified} {number} {seconds}.{nanoseconds:09}")
    }

    /// Fails unless the file is `now` as it was.
    pub fn check(self, now: &Metadata) -> io::Result<()> {
        if Self::of(now) == self {
            return Ok(());
        }
        Err(io::Error::other(Error::input(
            "the file changed while it was read. Write it again once it is complete",
        )))
    }
}

/// A file whose reads fail once it has changed.
pub(super) struct Unchanged {
    pub file: File,
    pub stamp: Stamp,
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        // The check comes second, so that it vouches for these very bytes.
        self.stamp.check(&self.file.metadata()?)?;
        Ok(read)
    }
}

/// Standard input. If the shell has redirected a file to it, that is checked like any other.
pub(super) fn stdin() -> io::Result<Box<dyn Read>> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;

        let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let metadata = file.metadata()?;
        if metadata.is_file() {
            let stamp = Stamp::of(&metadata);
            // The process may have buffered some of it already, so `stdin` does the reading. The
            // file is then at its end, where one more read checks it.
            return Ok(Box::new(io::stdin().chain(Unchanged { file, stamp })));
        }
    }
    Ok(Box::new(io::stdin()))
}
